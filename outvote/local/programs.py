"""The programs that the local servers need: from PATH if recent enough, else from conda-forge."""

import asyncio
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from detectors.core.errors import OutvoteError
from outvote.local.cache import cached


@dataclass(frozen=True)
class Program:
    command: str
    package: str
    """Its name on conda-forge."""
    oldest: tuple[int, ...]
    """The oldest version that will do."""
    alone: bool = False
    """Whether to leave out the packages that it depends on."""

    def find(self) -> Path:
        on_path = shutil.which(self.command)
        if on_path and self._version(on_path) >= self.oldest:
            return Path(on_path).absolute()
        return cached(self.package, self._install) / "bin" / self.command

    def _version(self, path: str) -> tuple[int, ...]:
        """Empty if the program does not run, like the stand-in for Java that macOS ships."""
        try:
            said = subprocess.run([path, "--version"], capture_output=True, text=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            return ()
        version = re.search(r"(?<=[ =v])\d+(\.\d+)*", said)
        return tuple(map(int, version[0].split("."))) if version else ()

    def _install(self, prefix: Path) -> None:
        import rattler

        wanted = f"{self.package} >={'.'.join(map(str, self.oldest))}"

        async def install() -> None:
            packages = await rattler.solve(["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect())
            if self.alone:
                packages = [package for package in packages if package.name.normalized == self.package]
            await rattler.install(packages, prefix, execute_link_scripts=False, show_progress=False)

        try:
            asyncio.run(install())
        except Exception as error:  # rattler's errors share no base class
            raise OutvoteError(
                f"cannot fetch {wanted} from conda-forge ({error}): check the network, or put {self.command} on PATH"
            ) from error


JAVA = Program("java", "openjdk", (17,))
MAVEN = Program("mvn", "maven", (3, 6), alone=True)  # It runs on JAVA, and needs no second copy.
REDIS = Program("redis-server", "redis-server", (7,))
