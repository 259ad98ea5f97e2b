"""What counts as a change to C, and which statements a name stands for. All the C here is ours."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from xenio_fingerprint.definitions import Unreadable, find
from xenio_fingerprint.statements import split

WORDS = [
    *"if else do for while switch case default return a b_1 0 0x1f 1e+3 ( ) { } [ ] ; : ,".split(),
    *"? + ++ - -> < << <<= = == ! != & && * / . ...".split(),
    *('"a b"', '"a  b"', '"/* no */"', '"// no"', r'"\""', "'\"'", r"'\''", "';'", 'L"a"'),
]
GAPS = [" ", "\t", "\n", "\r\n", " \\\n ", ' /* ; } " */', " /*\n#if ' */", " // { \\\n }\n"]
programs = st.lists(st.sampled_from(WORDS), max_size=40)
repeatably = settings(max_examples=300, deadline=None, database=None)


def hashes(source):
    return [each.hash for each in split(source)]


def texts(statements):
    return [" ".join(each.words) for each in statements]


def found(source, name):
    return texts(find(split(source), name))


@seed(1)
@repeatably
@given(programs, st.data())
def test_comments_and_white_space_do_not_count(words, data):
    spaced = "".join(word + data.draw(st.sampled_from(GAPS)) for word in words)
    assert hashes(spaced) == hashes(" ".join(words))


@seed(2)
@repeatably
@given(programs)
def test_every_token_is_in_one_statement_in_order(words):
    assert [word for each in split(" ".join(words)) for word in each.words] == words


@seed(3)
@repeatably
@given(programs, programs, st.lists(st.sampled_from(WORDS), max_size=2), st.sampled_from(WORDS))
def test_any_other_edit_counts(before, after, old, new):
    one, other = (" ".join([*before, *middle, *after]) for middle in (old, [new]))
    assert (hashes(one) == hashes(other)) == (old == [new])


@seed(4)
@repeatably
@given(st.text("#define if(){};:'\"/*\\\n\udcff"))
def test_no_text_is_too_odd(source):
    statements = split(source)
    assert all(each.hash and each.lines.stop <= source.count("\n") + 2 for each in statements)
    try:
        assert set(find(statements, "f")) <= set(statements)
    except Unreadable:
        assert "{" in source


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a = b++ + c;", "a = b + ++c;"),
        ("a = b & &c;", "a = b && c;"),
        ("#define A(x) x", "#define A (x) x"),
        ("#define A 1\nb;", "#define A 1 b;"),
        ("// a\nb;", "// a \\\nb;"),
        ("a; b;", "b; a;"),
        ("if (a) { b; } c;", "if (a) { b; c; }"),
    ],
)
def test_near_misses_count(one, other):
    assert hashes(one) != hashes(other)


def test_where_statements_end():
    expected = [
        "for ( i = 0 ; i < n ; i ++ )",
        "if ( a ) {",
        "x = a ? b : c ;",
        "}",
        "else if ( ( { b ; } ) )",
        "goto out ;",
        "case 1 ... 2 :",
        "out :",
        "return ;",
    ]
    assert texts(split(" ".join(expected))) == expected


def test_a_statement_knows_its_lines():
    source = "/* one\n */ a(1,\n  2);\n#define B \\\n  3\nc;"
    assert [list(each.lines) for each in split(source)] == [[2, 3], [4, 5], [6]]


def test_a_function_is_not_its_prototype_its_callers_or_its_namesakes():
    source = """
        static int weigh(int a);
        int weigh_more(void) { if (weigh(1)) { weigh(2); } }
        struct ops o = { .f = weigh };
        static int
        weigh(int a) __must_hold(b) { return a; }
        EXPORT(weigh);"""
    head = "static int weigh ( int a ) __must_hold ( b ) {"
    assert found(source, "weigh") == [head, "return a ;", "}"]
    assert len(found(source, "@weigh")) == 6
    assert found(source, "weig") == []


def test_every_definition_counts():
    source = "#ifdef A\nint f(void) { a; }\n#else\n#define f() 0\n#endif\nstruct f { int b; };"
    expected = ["int f ( void ) {", "a ;", "}", "# define f ( ) 0", "struct f {", "int b ;", "}"]
    assert found(source, "f") == expected


@pytest.mark.parametrize(
    "middle",
    [
        "#if A\nif (a) {\n#else\nif (b) {\n#endif\n}",
        "if (a) {\n#if A\n}\n#elif B\n}\n#else\n}\n#endif",
        "#if A\ng(a,\n#else\ng(b,\n#endif\nc);",
        "#define OPEN {",
    ],
)
def test_the_preprocessor_does_not_move_a_functions_end(middle):
    source = f"void f(void) {{\n{middle}\nlast; }} int after;"
    assert found(source, "f")[-2:] == ["last ;", "}"]


@pytest.mark.parametrize("source", ["void f(void) { a;", "void f(void) { /* }"])
def test_a_function_that_never_ends_is_unreadable(source):
    with pytest.raises(Unreadable):
        found(source, "f")


def test_labels_choose_the_opening_and_their_own_cases():
    source = """int f(int a) { first;
        switch (a) {
        case ONE: one; break;
        case TWO: case THREE: switch (b) { case ONE_MORE: inner; } break;
        default: other;
        }
        between; done: last; }"""
    opening = "int f ( int a ) { first ;"
    two = "case TWO : case THREE : switch ( b ) { case ONE_MORE : inner ; } break ;"
    assert " ".join(found(source, "f:TWO,done")) == f"{opening} {two} done : last ; }}"
    assert " ".join(found(source, "f:FOUR")) == opening


def test_a_block_can_be_left_out_but_not_its_condition_or_its_else():
    source = "void f(void) { if (rare(a)) { if (b) { c; } d; } else { e; } if (rare(g)) h; i; }"
    kept = "void f ( void ) { if ( rare ( a ) ) { else { e ; } if ( rare ( g ) ) h ; i ; }"
    assert " ".join(found(source, "f!rare")) == kept
