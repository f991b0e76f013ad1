"""Debian's binary packages, unpacked into a folder. Nothing is installed, and no root is needed."""
import pathlib
import platform
import shutil
import subprocess
import sys

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
OWN_RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")


def mirror():
    """The one from which this machine has its own release."""
    found = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
         f"Codename: {OWN_RELEASE}"], text=True).split()
    if not found:
        sys.exit("apt knows no Debian mirror here: this needs Debian, after `apt-get update`")
    return found[0]


class Archive:
    """An apt with lists of its own, to which no package is installed."""

    def __init__(self, folder, release, architecture):
        self.folder = folder / f"apt-{release}-{architecture}"
        self.folder.joinpath("lists/partial").mkdir(parents=True, exist_ok=True)
        self.folder.joinpath("sources.list").write_text(
            f"deb [signed-by={KEYRING}] {mirror()} {release} main\n")
        settings = {
            "APT::Architecture": architecture, "APT::Architectures": architecture,
            "APT::Install-Recommends": "false", "APT::Sandbox::User": "root",
            "Acquire::Languages": "none", "Debug::NoLocking": "true",
            "Dir::Etc::SourceList": self.folder / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null", "Dir::Etc::PreferencesParts": "/dev/null",
            "Dir::Etc::Preferences": "/dev/null", "Dir::State::status": "/dev/null",
            "Dir::State": self.folder, "Dir::Cache": self.folder}
        self.options = [f"-o{key}={value}" for key, value in settings.items()]
        self.apt("apt-get", "update", "--error-on=any")

    def apt(self, tool, *arguments, **options):
        return subprocess.check_output([tool, "-q", *self.options, *arguments], text=True,
                                       **options)

    def dependency(self, package):
        """What a metapackage stands for."""
        return self.apt("apt-cache", "depends", package).partition("Depends:")[2].split()[0]

    def unpack(self, packages, root, with_dependencies=False):
        """apt checks each file against the archive's signed lists."""
        debs = self.folder / "archives"
        debs.joinpath("partial").mkdir(parents=True, exist_ok=True)
        if with_dependencies:
            self.apt("apt-get", "install", "--download-only", "--yes", *packages)
        else:
            self.apt("apt-get", "download", *packages, cwd=debs)
        for deb in sorted(debs.glob("*.deb")):
            with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb],
                                  stdout=subprocess.PIPE) as files:
                subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root],
                               stdin=files.stdout, check=True)
        shutil.rmtree(debs)


def new_root(root: pathlib.Path):
    """An empty tree with a merged /usr, so that packages of every release agree on paths."""
    shutil.rmtree(root, ignore_errors=True)
    for name in "bin", "sbin", "lib":
        root.joinpath("usr", name).mkdir(parents=True)
        root.joinpath(name).symlink_to(f"usr/{name}")
