import ssl
import subprocess

import pytest
import trustme

from detectors.core.errors import OutvoteError
from outvote.local import truststore
from outvote.local.programs import JAVA
from outvote.local.truststore import trust_options


def authorities(*store):
    keytool = JAVA.find().resolve().with_name("keytool")
    listing = subprocess.check_output([keytool, "-list", "-rfc", *store, "-storepass", "changeit"], text=True)
    return sorted(map(ssl.PEM_cert_to_DER_cert, truststore._PEM.findall(listing)))


@pytest.fixture
def machine_trusts(tmp_path, monkeypatch):
    def trust(*certificates):
        (tmp_path / "machine.pem").write_text("".join(map(ssl.DER_cert_to_PEM_cert, certificates)))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "machine.pem"))
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))

    return trust


def der(authority):
    return ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())


def test_only_the_authorities_that_java_lacks_are_imported_and_into_a_copy(tmp_path, machine_trusts):
    own, added, store = authorities("-cacerts"), [der(trustme.CA()), der(trustme.CA())], tmp_path / "trust"
    machine_trusts(*own, *added)
    trust_options(JAVA.find(), store)
    assert authorities("-keystore", store) == sorted(own + added)
    assert authorities("-cacerts") == own


def test_a_java_without_its_files_is_named(tmp_path):
    with pytest.raises(OutvoteError, match=r"cannot make a trust store for .*java: .*cacerts"):
        trust_options(tmp_path / "bin" / "java", tmp_path / "trust")
