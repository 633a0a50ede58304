"""The functions of expressions and of Go templates, as the `template` directive shows them."""

import dns.message
import dns.query
import pytest

from rig.processes import free_port


@pytest.fixture
def evaluate(run_corefile):
    """Serves each body under a zone of its own, and returns the text that each gives to one query."""

    def evaluate_all(bodies, **query_options):
        rules = "".join(f"template IN TXT t{i} {{\n{body}\n}}\n" for i, body in enumerate(bodies))
        server = run_corefile(f". {{\nbind 127.0.0.1\nerrors\n{rules}}}")
        source_port = free_port()
        texts = []
        for i in range(len(bodies)):
            query = dns.message.make_query(f"web.t{i}", "TXT", **query_options)
            query.id = 4321
            reply = dns.query.udp(query, "127.0.0.1", 8, server.port, source="127.0.0.1", source_port=source_port)
            texts.append(b"".join(reply.answer[0][0].strings).decode() if reply.answer else None)
        return texts, server.port, source_port

    return evaluate_all


def answer(text):
    return 'answer "{{ .Name }} 5 TXT ' + text.replace('"', '\\"') + '"'


def showing(expression):
    return f"var value {expression}\n" + answer('{{ index .Var "value" }}')


def test_expressions_read_the_query(evaluate):
    calls = ["class()", "opcode()", "id()", "do()", "server_port()", "port()"]
    texts, server_port, source_port = evaluate([showing(call) for call in calls], want_dnssec=True)
    assert texts == ["IN", "0", "4321", "true", str(server_port), str(source_port)]
    assert evaluate([showing("do()")])[0] == ["false"]


def test_expressions_work_on_text(evaluate):
    expected = {
        "lower('aBc')": "abc",
        "len(trim(' a b '))": "3",
        "trimPrefix('abab', 'ab')": "ab",
        "trimPrefix('abab', 'b')": "abab",
        "hasPrefix('abc', 'ab')": "true",
        "hasPrefix('abc', 'bc')": "false",
        "hasSuffix('abc', 'bc')": "true",
        "hasSuffix('abc', 'ab')": "false",
        "indexOf('abcb', 'b')": "1",
        "indexOf('abc', 'x')": "-1",
        "join(split('a.b.c', '.'), '-')": "a-b-c",
    }
    texts, *_ = evaluate([showing(expression) for expression in expected])
    assert dict(zip(expected, texts, strict=True)) == expected


def test_templates_compare_and_choose_as_go_does(evaluate):
    expected = {
        ".Question.Name": "web.t0.",
        ".Message.Id": "4321",
        ".Regex": "^(?P<host>[a-z]+)[.]",
        'index .Group "host"': "web",
        # These two give one of their arguments, and not a Boolean.
        'and "a" "b"': "b",
        'and "a" 0 "b"': "0",
        'or "" "a" "b"': "a",
        'or "" 0': "0",
    }
    for operator, results in {"ne": (1, 0, 1), "lt": (1, 0, 0), "le": (1, 1, 0), "ge": (0, 1, 1)}.items():
        for left, result in zip((9, 10, 11), results, strict=True):
            expected[f"{operator} {left} 10"] = "true" if result else "false"
    match = 'match "^(?P<host>[a-z]+)[.]"\n'
    texts, *_ = evaluate([match + answer('"{{ ' + action + ' }}"') for action in expected])
    assert dict(zip(expected, texts, strict=True)) == expected
