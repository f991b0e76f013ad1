"""A Debian kernel under QEMU, which sees its userland and our build through 9p."""
import dataclasses
import os
import pathlib
import shutil
import subprocess
import sys

import debian

HERE = pathlib.Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = pathlib.Path(os.environ.get("METRIHOST_BUILD", SOURCE / "build"))
FOLDER = BUILD.with_name(f"{BUILD.name}-kernels")

RELEASES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}
MODULES = ["virtio_pci", "9pnet_virtio", "9p"]
MACHINES = {
    "amd64": "qemu-system-x86_64 -machine q35 -cpu qemu64".split(),
    "arm64": "qemu-system-aarch64 -machine virt -cpu neoverse-n1".split()}
# The clock advances by 1 ns for each instruction, at any load of the host, and the PMU counts them.
# That needs a single CPU: QEMU would add up the instructions of all.
EMULATION = "-accel tcg -icount shift=0 -smp 1 -m 2G -nodefaults -display none -no-reboot".split()
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}
# To build against, and then to run the tests.
ARM64_PACKAGES = """
    libopen-trace-format2-dev libyaml-dev uthash-dev libhwloc-dev libdw-dev libiberty-dev
    liblzma-dev libpfm4-dev libpapi-dev
    base-files base-passwd bash coreutils dash findutils grep gzip hostname libc-bin mawk sed tar
    gcc libcap2-bin libgomp1 linux-perf mount otf2-tools procps util-linux xz-utils
    python3-otf2 python3-pytest python3-pytest-timeout python3-six""".split()


def fetch_kernel(release, architecture):
    """A folder with vmlinuz and the modules, numbered in the order of loading, and busybox."""
    kernel = FOLDER / f"linux-{release}-{architecture}"
    if kernel.exists():
        return kernel
    print(f"Downloading the kernel of Debian {release} for {architecture}", flush=True)
    root = FOLDER / "unpacked"
    debian.new_root(root)
    archive = debian.Archive(FOLDER, release, architecture)
    archive.unpack([archive.dependency(f"linux-image-{architecture}"), "busybox-static"], root)
    version, = os.listdir(root / "lib/modules")
    subprocess.run(["/sbin/depmod", "--basedir", root, version], check=True)
    steps = subprocess.check_output(
        ["/sbin/modprobe", "--dirname", root, "--set-version", version, "--config", "/dev/null",
         "--show-depends", "--all", *MODULES], text=True)
    modules = [line.removeprefix("insmod ").strip() for line in steps.splitlines()
               if line.startswith("insmod ")]

    kept = root / "kept"
    for name in "initramfs/bin", "initramfs/modules":
        kept.joinpath(name).mkdir(parents=True)
    for index, module in enumerate(dict.fromkeys(modules)):
        shutil.copy(module, kept / f"initramfs/modules/{index:02}-{os.path.basename(module)}")
    shutil.copy(root / "bin/busybox", kept / "initramfs/bin")
    shutil.copy(root / f"boot/vmlinuz-{version}", kept / "vmlinuz")
    kept.rename(kernel)
    shutil.rmtree(root)
    return kernel


def fetch_arm64_userland():
    """Of this machine's release, so that it suits the cross compiler and Python's bytecode."""
    userland = FOLDER / "userland-arm64"
    listed = userland / "packages"
    if listed.exists() and listed.read_text().split() == ARM64_PACKAGES:
        return userland
    print(f"Downloading the userland of Debian {debian.OWN_RELEASE} for arm64", flush=True)
    debian.new_root(userland)
    debian.Archive(FOLDER, debian.OWN_RELEASE, "arm64").unpack(ARM64_PACKAGES, userland,
                                                               with_dependencies=True)
    # The cross linker would follow an absolute link out of the tree.
    for link in userland.glob("usr/lib/*/*.so"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.realpath(f"{userland}{link.readlink()}")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))
    # What the packages' own scripts would do.
    userland.joinpath("usr/bin/awk").symlink_to("mawk")
    for name in "passwd", "group":
        shutil.copy(userland / f"usr/share/base-passwd/{name}.master", userland / "etc" / name)
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-s", userland, "-p", "/",
                    *userland.glob("usr/lib/python3*")], check=True)
    listed.write_text("\n".join(ARM64_PACKAGES))
    return userland


def cross_compile(userland):
    build = FOLDER / "build-arm64"
    libraries = userland / "usr/lib/aarch64-linux-gnu"
    subprocess.run(
        ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", "-C", SOURCE, "guest-programs",
         f"BUILD={os.path.relpath(build, SOURCE)}", "CROSS_COMPILE=aarch64-linux-gnu-",
         f"CFLAGS=-O2 -g --sysroot={userland}", f"CPPFLAGS=--sysroot={userland}",
         "PKG_CONFIG=pkg-config", "PYTHON=false"],
        env={**os.environ, "MAKEFLAGS": "", "PKG_CONFIG_SYSROOT_DIR": userland,
             "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig:{userland}/usr/share/pkgconfig"},
        stdout=subprocess.DEVNULL, check=True)
    return build


def shared(tag, path, writable=False):
    path = str(path).replace(",", ",,")
    return ["-virtfs", f"local,mount_tag={tag},path={path},security_model=none,multidevs=remap,"
                       f"readonly={'off' if writable else 'on'}"]


@dataclasses.dataclass
class Guest:
    version: str
    architecture: str

    def prepare(self):
        self.kernel = fetch_kernel(RELEASES[self.version], self.architecture)
        self.userland, self.build = "/", BUILD
        if self.architecture == "arm64":
            self.userland = fetch_arm64_userland()
            self.build = cross_compile(self.userland)

    def boot(self, script, results, seconds):
        """Has root run the script, with `results` at /run/results. The console goes there too."""
        shutil.rmtree(results, ignore_errors=True)
        results.mkdir(parents=True)
        results.joinpath("script").write_text(f"{script}\necho o >/proc/sysrq-trigger; sleep 60\n")
        shutil.copy(HERE / "init", self.kernel / "initramfs")
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initrd", shell=True,
                       cwd=self.kernel / "initramfs", check=True)
        subprocess.run(
            [*MACHINES[self.architecture], *EMULATION, "-serial", f"file:{results}/console",
             "-kernel", self.kernel / "vmlinuz", "-initrd", self.kernel / "initrd",
             "-append", f"console={CONSOLES[self.architecture]} quiet panic=-1",
             *shared("root", self.userland), *shared("source", SOURCE),
             *shared("build", self.build), *shared("results", results, writable=True)],
            stdin=subprocess.DEVNULL, timeout=seconds, check=True)
