from lowest_versions import lowest


def test_lower_bounds_become_constraints():
    project = {
        "dependencies": ["a>=4,<6", "b<3,>=1.33", "c", "d>=2; python_version>='3.12'"],
        "optional-dependencies": {"more": ["self[x]", "e[extra]>=2025.1", "torch>=2.13"]},
    }
    expected = ["a==4", "b==1.33", "d==2; python_version>='3.12'", "e==2025.1"]
    assert lowest(project, free=["torch"]) == expected
