"""Each HTTP library finds its trusted certificates under a user name that is not ASCII."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from crossquote.gateway import Gateway
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.forward_proxy import forward_proxy
from support.loopback import loopback_settings

VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def self_signed(folder):
    """Writes a certificate for 127.0.0.1, and returns its file and the context of a server that shows it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=made up"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, SHA256())
    )
    folder.mkdir()
    (folder / "cacert.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / "key.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cacert.pem", folder / "key.pem")
    return folder / "cacert.pem", context


@pytest.fixture
def read_over_tls(vendors, clock, monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def read(provider, code, context):
        settings = loopback_settings(vendors, [provider])
        table = settings["providers"][provider]
        with forward_proxy(table["base_url"], context) as (address, _):
            table["base_url"] = f"https://{address}"
            with Gateway(settings, clock=clock) as gateway:
                return gateway.price_history(code, "2024-05-06", "2024-06-28")

    return read


@pytest.mark.parametrize(
    ("provider", "code", "variable"),
    [
        ("yfinance", "AAPL", "SSL_CERT_FILE"),
        ("yfinance", "AAPL", "REQUESTS_CA_BUNDLE"),
        ("csindex", "000300.SH", "SSL_CERT_FILE"),
    ],
)
def test_certificates_are_found_under_a_chinese_name(
    read_over_tls, tmp_path, monkeypatch, provider, code, variable
):
    trusted, context = self_signed(tmp_path / "张 三")
    monkeypatch.setenv(variable, str(trusted))
    answer = read_over_tls(provider, code, context)
    assert answer.status == "available", answer.attempts


def test_yahoo_with_another_certificate_is_refused_with_the_cause(read_over_tls, tmp_path):
    answer = read_over_tls("yfinance", "AAPL", self_signed(tmp_path / "stranger")[1])
    assert answer.status == "unavailable"
    assert any("certificate not trusted" in (attempt.detail or "") for attempt in answer.attempts)
