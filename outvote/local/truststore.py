"""This machine's certificate authorities, in a trust store that Java reads.

A Java from conda-forge trusts only its own list, so behind a proxy that inspects TLS it could fetch nothing.
"""

import hashlib
import re
import shutil
import ssl
import subprocess
from pathlib import Path

from detectors.core.errors import OutvoteError

_PASSWORD = "changeit"  # that of every Java's cacerts
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
# Each call of keytool starts a JVM, which is quicker without the optimising compiler.
_QUICK_START = "-J-XX:TieredStopAtLevel=1"


def trust_options(java: Path, store: Path) -> str:
    """Write to `store` the authorities that `java` or Python trusts, and return the options that make Java use it.

    The options name the store without its folder, as MAVEN_OPTS cannot hold a space: run Java in that folder.
    """
    home = java.resolve().parents[1]
    keytool = home / "bin" / "keytool"
    try:
        # keytool imports one certificate per call, so start from Java's own list and add only what that lacks.
        shutil.copyfile(home / "lib" / "security" / "cacerts", store)
        known = set(map(ssl.PEM_cert_to_DER_cert, _PEM.findall(_run(keytool, store, "-list", "-rfc"))))
        for certificate in set(ssl.create_default_context().get_ca_certs(binary_form=True)) - known:
            alias = hashlib.sha256(certificate).hexdigest()
            _run(keytool, store, "-importcert", "-noprompt", "-alias", alias, stdin=certificate)
    except OSError as error:
        raise OutvoteError(f"cannot make a trust store for {java}: {error}") from None
    return f"-Djavax.net.ssl.trustStore={store.name} -Djavax.net.ssl.trustStorePassword={_PASSWORD}"


def _run(keytool: Path, store: Path, *arguments: str, stdin: bytes = b"") -> str:
    command = [str(keytool), _QUICK_START, *arguments, "-keystore", str(store), "-storepass", _PASSWORD]
    result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = result.stdout.decode(errors="replace")
    if result.returncode:
        raise OutvoteError(f"{keytool} {arguments[0]} failed: {output.strip()}")
    return output
