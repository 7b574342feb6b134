"""Each way of installing, outside the checkout."""

import os
import subprocess
import sys

import pytest

from lab import REPOSITORY, built_binary
from packages.checking import assert_checks_two_hosts

SHIPPED = [
    "bin/allclear",
    "share/bash-completion/completions/allclear",
    "share/doc/allclear/docs/causes.md",
    "share/doc/allclear/examples/allclear.timer",
]
# The head host's /usr becomes its own, as its /var/lib is, so that the machine's is not changed.
# It lacks the accounts that the machine's overrides name.
OWN_USR = """set -e
rm -f /var/lib/dpkg/statoverride
mkdir /run/usr /run/usr-work
mount -t overlay -o lowerdir=/usr,upperdir=/run/usr,workdir=/run/usr-work overlay /usr
"""


def assert_holds_everything(prefix):
    assert [name for name in SHIPPED if not (prefix / name).is_file()] == []
    assert list(prefix.glob("share/man/man1/allclear.1*")) and list(prefix.glob("share/zsh/*/_allclear"))


def pip_install(directory, *arguments, **variables):
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    subprocess.run(
        [directory / "bin/pip", "install", "--quiet", *arguments], env=os.environ | variables, check=True
    )


def test_the_checksums_cover_every_file_and_the_licences_every_library(dist):
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, text=True)
    assert len(checked.splitlines()) == len(list(dist.iterdir())) - 1 == 8
    notices = (dist / "THIRD-PARTY-LICENSES.txt").read_text()
    libraries = [
        "asio",
        "cli11",
        "expected",
        "fmt",
        "libarchive",
        "libbz2",
        "liblzma",
        "libzstd",
        "libfabric",
        "libibverbs",
        "nlohmann",
        "rapidjson",
        "pugixml",
        "re2",
        "yaml",
        "tomlplusplus",
        "utfcpp",
        "zlib",
        "GCC RUNTIME LIBRARY",
    ]
    assert [name for name in libraries if name not in notices] == []
    for binary in ("allclear-x86_64", "allclear-aarch64"):
        assert os.fsencode(REPOSITORY) not in (dist / binary).read_bytes()


def test_the_deb(make_lab, dist):
    lab = make_lab(2, visible=[dist])
    (package,) = dist.glob("allclear_*_amd64.deb")
    lab.head.run(f"{OWN_USR} dpkg --log=/dev/null --no-triggers --path-include='*' --install {package}")
    assert_holds_everything(lab.head.path("/usr"))
    assert lab.paste("command -v allclear") == "/usr/bin/allclear\n"
    assert_checks_two_hosts(lab, "allclear")
    lab.head.run("dpkg --log=/dev/null --no-triggers --purge allclear")
    assert not lab.head.path("/usr/bin/allclear").exists()


def give_to_head(lab, prefix):
    """The nodes do not get it, so it has to send itself."""
    subprocess.run(["cp", "-a", prefix, lab.head.path("/opt/installed")], check=True)
    return "/opt/installed/bin/allclear"


def test_the_wheel(make_lab, dist, tmp_path):
    pip_install(tmp_path / "env", *dist.glob("allclear_gpu-*_x86_64.whl"))
    assert (tmp_path / "env/bin/py-spy").is_file()
    assert_holds_everything(tmp_path / "env")
    assert (tmp_path / "env/bin/allclear").read_bytes() == (dist / "allclear-x86_64").read_bytes()
    lab = make_lab(2)
    assert_checks_two_hosts(lab, give_to_head(lab, tmp_path / "env"))


def test_a_git_url(make_lab, tmp_path):
    """It builds what is committed."""
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    subprocess.run(
        ["git", "-c", "safe.directory=*", "clone", "--quiet", REPOSITORY, tmp_path / "clone"], check=True
    )
    # With the paths of the checkout's own build, the compiler's cache serves this one.
    cached = {"SKBUILD_BUILD_DIR": "build", "CCACHE_BASEDIR": str(tmp_path), "TMPDIR": str(tmp_path)}
    pip_install(tmp_path / "env", f"git+file://{tmp_path}/clone", **cached)
    assert_holds_everything(tmp_path / "env")
    lab = make_lab(2)
    assert_checks_two_hosts(lab, give_to_head(lab, tmp_path / "env"))


def test_cmake_install(make_lab, tmp_path):
    subprocess.run(["cmake", "--install", built_binary().parent, "--prefix", tmp_path / "prefix"], check=True)
    assert_holds_everything(tmp_path / "prefix")
    lab = make_lab(2)
    assert_checks_two_hosts(lab, give_to_head(lab, tmp_path / "prefix"))
