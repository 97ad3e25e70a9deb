import resource

import pytest

from robotrl.errors import InputError
from robotrl.files import MAX_YAML_BYTES, read_yaml, write_atomically

CLEAN = "steps: 2.5e6\nppo:\n  learning_rate: 3e-4  # µ\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_yaml_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "settings.yaml"
    path.write_bytes(CLEAN.replace("\n", newline).encode(encoding))
    assert read_yaml(path) == {"steps": 2_500_000, "ppo": {"learning_rate": 0.0003}}


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"seed: 1\nseed: 2\n", "line 2: 'seed' is given twice"),
        (b"a: [1\nb: 2\n", "line 2"),
        (b"- 1\n", "name: value"),
        (b"a: caf\xe9\n", "not UTF-8"),
        (b"a: !!python/object/apply:os.getcwd []\n", "line 1"),
        (b"a: " + b"[" * 5000, "nested deeper"),
        (b"#" * (MAX_YAML_BYTES + 1), "larger than the limit"),
        (LAUGHS.encode(), "more than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_yaml_is_refused_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "settings.yaml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_yaml(path)


def test_a_failed_write_keeps_both_earlier_files(tmp_path):
    path, previous = tmp_path / "new", tmp_path / "old"
    write_atomically(path, b"first", previous)
    write_atomically(path, b"second", previous)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            write_atomically(path, bytes(1000), previous)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"new": b"second", "old": b"first"}
