"""Apache Kafka's own jars, which Maven fetches from Maven Central."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from detectors.core.errors import OutvoteError
from outvote.local.cache import cache_root, cached
from outvote.local.process import Process
from outvote.local.programs import JAVA, MAVEN
from outvote.local.truststore import trust_options

KAFKA_VERSION = "4.4.0"

# The broker's jar brings no logger with it, and would log nothing.
_PROJECT = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>outvote</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def kafka_jars() -> Path:
    """The directory that holds the broker's class path."""
    return cached(f"kafka-{KAFKA_VERSION}", _fetch)


def _fetch(jars: Path) -> None:
    with TemporaryDirectory(prefix="outvote-maven-") as name:
        scratch = Path(name)
        (scratch / "pom.xml").write_text(_PROJECT)
        command = [
            str(MAVEN.find()),
            "--batch-mode",
            "--quiet",
            "--strict-checksums",
            "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
            "-DincludeScope=runtime",
            f"-DoutputDirectory={jars}",
            f"-Dmaven.repo.local={scratch / 'repository'}",
        ]
        with Process(command, scratch / "maven.log", _environment(scratch)) as maven:
            if maven.child.wait():
                raise OutvoteError(f"cannot fetch Kafka {KAFKA_VERSION} from Maven Central: {maven.failure_line()}")


def _environment(scratch: Path) -> dict[str, str]:
    java = JAVA.find()
    # Maven takes the first Java on PATH when JAVA_HOME is empty.
    environment = os.environ | {"JAVA_HOME": "", "PATH": os.pathsep.join([str(java.parent), *os.get_exec_path()])}
    if java.is_relative_to(cache_root()):
        environment["MAVEN_OPTS"] = f"{trust_options(java, scratch / 'cacerts')} {os.environ.get('MAVEN_OPTS', '')}"
    return environment
