"""What the Hub demands of a dataset card, checked without a connection."""

import yaml

from ..common.checks import known_name

# The Hub answers 413 to large cards but publishes no limit, so this one is our own.
MAX_CARD_BYTES = 1_000_000

# The identifiers at https://huggingface.co/docs/hub/repositories-licenses, the usual ones first.
_LICENSE_IDS = """
    other unknown cc0-1.0 cc-by-4.0 cc-by-sa-4.0 cc-by-nc-4.0 cc-by-nc-sa-4.0 cc-by-nd-4.0
    cc-by-nc-nd-4.0 odc-by odbl pddl cdla-sharing-1.0 cdla-permissive-1.0 cdla-permissive-2.0 c-uda
    mit apache-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear cc cc-by-2.0 cc-by-2.5 cc-by-3.0
    cc-by-sa-3.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-nd-3.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0
    etalab-2.0 gfdl gpl gpl-2.0 gpl-3.0 agpl-3.0 lgpl lgpl-2.1 lgpl-3.0 lgpl-lr unlicense afl-3.0
    artistic-2.0 bsl-1.0 ecl-2.0 epl-1.0 epl-2.0 eupl-1.1 eupl-1.2 isc lppl-1.3c mpl-2.0 ms-pl ncsa
    ofl-1.1 osl-3.0 postgresql wtfpl zlib apple-amlr apple-ascl bigcode-openrail-m
    bigscience-bloom-rail-1.0 bigscience-openrail-m creativeml-openrail-m deepfloyd-if-license
    fair-noncommercial-research-license gemma grok2-community h-research intel-research llama2
    llama3 llama3.1 llama3.2 llama3.3 llama4 openmdw-1.0 openmdw-1.1 openrail openrail++
"""
LICENSES = tuple(_LICENSE_IDS.split())


def check_license(license: str) -> None:
    """Raise a ValueError, which suggests the nearest, unless the Hub knows this licence id."""
    spelled = known_name("Hub license identifier", license, LICENSES)
    if spelled != license:
        raise ValueError(f"the Hub identifier of the license {license!r} is {spelled!r}")


def check_card(card: str) -> None:
    """Raise a ValueError if the Hub would refuse this README.md for its size or its licence."""
    size = len(card.encode())
    if size > MAX_CARD_BYTES:
        raise ValueError(
            f"the card has {size:,} bytes, and the Hub refuses very large ones; the limit here is "
            f"{MAX_CARD_BYTES:,}. Build the release again, with fewer variants if need be"
        )
    header = card.removeprefix("---\n").partition("\n---\n")[0]
    try:
        license = yaml.load(header, yaml.CSafeLoader)["license"]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError("the card does not start with metadata that names a license") from error
    check_license(license)
