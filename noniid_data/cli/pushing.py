"""The `push` command."""

from argparse import ArgumentParser, Namespace

from .summary import published


def push(arguments: Namespace) -> None:
    """Publish a release folder to the Hugging Face Hub, under a tag."""
    from ..publish import push

    repo, tag, dry_run = arguments.repo, arguments.tag, arguments.dry_run
    pushed = push(arguments.folder, repo, tag, public=arguments.public, dry_run=dry_run)
    where = f"{repo} ({'private' if pushed.private else 'public'})"
    if pushed.already_published:
        print(f"{where} already has this release as {tag}, at {pushed.commit}; nothing changed.")
        return
    files = f"{len(pushed.uploads)} files ({sum(pushed.uploads.values()) / 1e6:.1f} MB)"
    deleted = len(pushed.deletions)
    if dry_run:
        print(published(pushed.published))
        for path in pushed.uploads:
            print(f"upload {path}")
        for path in pushed.deletions:
            print(f"delete {path}")
        print(f"Would upload {files}, delete {deleted} and tag {tag} in {where}.")
    else:
        print(
            f"Uploaded {files}, deleted {deleted} and tagged {pushed.commit} as {tag} in {where}."
        )


def add_push_options(parser: ArgumentParser) -> None:
    """Give `parser` the arguments that `push` reads."""
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("repo", metavar="OWNER/NAME")
    parser.add_argument("--tag", required=True, help="such as v1; it can never be moved")
    parser.add_argument(
        "--public", action="store_true", help="a new repository is otherwise private"
    )
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
