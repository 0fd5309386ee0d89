import pytest

from marules._internal.limits import check_memory, get_memory_limit, read_cgroup_memory_limits
from marules.errors import LimitError


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "536870912\n"}, [536870912]),
        ("0::/pod/job", {"pod/job/memory.max": "max\n", "pod/memory.max": "1000\n"}, [1000]),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "2000\n"}, [2000]),
        ("0::/", {}, []),
    ],
)
def test_container_memory_limits_are_read_for_both_cgroup_versions(tmp_path, membership, files, expected):
    paths = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in paths.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_cgroup_memory_limits(tmp_path) == expected


def test_a_job_above_the_memory_limit_is_refused():
    check_memory(get_memory_limit() / 2, "the sweep")
    with pytest.raises(LimitError, match=r"the sweep would need about .* GB of memory"):
        check_memory(get_memory_limit() + 1, "the sweep")
