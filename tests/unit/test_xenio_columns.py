"""The one aligner of tables."""

from xenio.columns import align

ROWS = [["name", "n", "why"], ["a", "100", ""], [], ["longer", "2", "x"]]


def test_names_go_to_the_left_and_figures_to_the_right():
    assert align(ROWS).split("\n") == ["name      n  why", "a       100", "", "longer    2    x"]


def test_the_last_side_serves_the_further_columns():
    assert align(ROWS, "><").split("\n") == [
        "  name  n    why",
        "     a  100",
        "",
        "longer  2    x",
    ]


def test_wide_and_combining_characters_keep_the_columns_straight():
    rows = [["\u65e5\u672c", "1"], ["e\u0301", "2"], ["abc", "3"]]
    assert align(rows).split("\n") == ["\u65e5\u672c  1", "e\u0301     2", "abc   3"]


def test_no_rows():
    assert align([]) == ""
