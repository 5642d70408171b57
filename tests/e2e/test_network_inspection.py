"""Inspected TLS: the run's CA, domain fronting, URL rules and secrets."""

import base64
import gzip
import os
import ssl
import threading

import pytest

from harness import need
from network_support import ALLOW, CURL, PUBLIC, Internet, codes, hosts, python, settings

REAL = "real-0123456789abcdefghijklmnopqrstuvwxyz"
SECRET = "--secret", "TOKEN@good.test"
ISSUER = f"{CURL} -v -o /dev/null https://%s 2>&1 | sed -n 's/.*issuer: CN *= *//p';"


@pytest.fixture
def net(sbx):
    return Internet(sbx)


def test_every_host_is_inspected_but_those_that_are_excepted(sbx, net):
    net.https()
    script = ISSUER % "good.test" + ISSUER % "other.test"
    both = *net.trust, "--allow-domain", "good.test,other.test"
    ours, theirs = "sbx-run CA for one run", "Test CA"
    excluding = settings(network={"tlsTerminate": {"excludeDomains": ["other.test"]}})
    off = settings(network={"tlsTerminate": False})
    for options, issuers, exceptions, status in [
        ((), [ours, ours], 0, "enforced"),
        (("--no-inspect", "other.test"), [ours, theirs], 1, "enforced"),
        (excluding, [ours, theirs], 1, "enforced"),
        (("--no-inspect", "*"), [theirs, theirs], 1, "weaker"),
        (off, [theirs, theirs], 0, "weaker"),
        ((*off, *SECRET), [ours, theirs], 0, "weaker"),
        ((*off, "--tls-terminate"), [ours, ours], 0, "enforced"),
    ]:
        result = sbx.sh(script, *both, *options, env={"TOKEN": REAL})
        assert result.stdout.splitlines() == issuers, options
        assert sum("--no-inspect" in line for line in result.report["exceptions"]) == exceptions
        assert result.report["protections"]["network"]["status"] == status
    assert "front" in sbx.sh("true", *off, "--require", "network").expect(125).stderr


def test_a_secret_for_a_host_that_is_not_inspected_is_warned_of(sbx):
    for host, warned in ("good.test", True), ("other.test", False):
        result = sbx.sh("true", *SECRET, "--no-inspect", host, env={"TOKEN": REAL}).expect(0)
        assert ("gets the stand-in for TOKEN" in result.stderr) == warned


def test_a_run_that_can_reach_no_host_gets_no_ca(sbx):
    script = 'echo "${JAVA_TOOL_OPTIONS:-none}"'
    assert sbx.sh(script).expect(0).stdout == "none\n"
    assert "trustStore" in sbx.sh(script, *ALLOW).expect(0).stdout


def test_the_runs_ca_passes_a_strict_check_of_its_own_signature(sbx):
    check = f"{need('openssl')} verify -x509_strict -check_ss_sig"
    script = f'{check} -CAfile "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS"'
    assert sbx.sh(script, *ALLOW).expect(0).stdout.endswith(": OK\n")


def test_only_the_certificates_of_an_untidy_pem_file_reach_the_job(sbx, net):
    certificate, key = net.ca.read_text(), (sbx.top / "pki/ca.key").read_text()
    begin, *lines, end = certificate.splitlines()
    broken = f"{begin}\n!!!!\n{end}\n{begin}\n{end}\n"
    untidy = f"{begin}\r\n{lines[0]} \r\n{''.join(lines[1:])}\r\n{end}"
    file = sbx.write("untidy.pem", f"# a-comment\n{key}{broken}{untidy}")
    assert sbx.sh('cat "$NODE_EXTRA_CA_CERTS"', "--ca-cert", file).expect(0).stdout == certificate


def test_the_users_own_ca_signs_and_no_key_can_be_read(sbx, net):
    net.https()
    key = sbx.top / "pki/ca.key"
    own = settings(network={"tlsTerminate": {"caCertPath": str(net.ca), "caKeyPath": str(key)}})
    script = ISSUER % "good.test" + f'! grep -rs "PRIVATE KEY" {key} "${{SSL_CERT_FILE%/*}}"'
    assert sbx.sh(script, *ALLOW, *own).expect(0).stdout == "Test CA\n"


def test_a_file_that_is_no_certificate_stops_the_run(sbx):
    result = sbx.sh("echo ran", "--ca-cert", sbx.write("ca.pem", "hello")).expect(125)
    assert "ca.pem holds no certificate" in result.stderr and not result.stdout


def test_the_upstream_certificate_is_verified(sbx, net):
    server = net.https()
    options = "--allow-domain", "*.test", "--add-host", f"unnamed.test:{PUBLIC}"
    result, found = codes(sbx, ["-k https://good.test"], *options)
    assert found == [502] and not server.requests
    assert "--ca-cert" in hosts(result, "denied")["good.test", 443]["remedy"]
    requests = ["https://unnamed.test", "https://good.test"]
    result, found = codes(sbx, requests, *options, *net.trust)
    assert found == [502, 200] and "mismatch" in result.stderr and "--ca-cert" not in result.stderr


def test_domain_fronting_is_closed(sbx, net):
    server = net.https()
    requests = [
        "-H 'Host: other.test' https://good.test",
        "--noproxy '*' -H 'Host: evil.test' https://good.test",
        "--request-target https://evil.test/ https://good.test",
        "-H 'Host: GOOD.test.:443' https://good.test",
    ]
    options = "--allow-domain", "good.test,other.test", *net.trust
    assert codes(sbx, requests, *options)[1] == [403, 403, 403, 200]
    assert len(server.requests) == 1


def test_a_url_rule_permits_those_requests_only(sbx, net):
    server, plain = net.https(), net.http()
    expected = {
        "https://good.test/org/a/b?c=d": 200,
        "-I https://good.test/org/a": 200,
        "https://good.test/x/../%6frg/c": 200,
        "-d x https://good.test/org/a": 403,
        "-X GET -d x https://good.test/org/a": 403,
        "-H 'X-HTTP-Method-Override: PUT' https://good.test/org/a": 403,
        "-H 'Upgrade: websocket' -H 'Connection: upgrade' https://good.test/org/a": 403,
        "https://good.test/organ": 403,
        "https://good.test/org/../x": 403,
        "https://good.test/org/%2e%2e/x": 403,
        "https://good.test/org/..%2fx": 403,
        "'https://good.test/x?/org/'": 403,
        "http://good.test/org/a": 403,
    }
    rule = "--allow-url", "GET,HEAD https://good.test/org/*"
    _, found = codes(sbx, [f"--path-as-is {url}" for url in expected], *rule, *ALLOW, *net.trust)
    assert dict(zip(expected, found, strict=True)) == expected
    assert [request.path for request in server.requests] == ["/org/a/b?c=d", "/org/a", "/org/c"]
    assert not plain.requests


def test_the_secret_is_restored_only_over_tls_to_its_host(sbx, net):
    secure, plain = net.https(), net.http()
    urls = "https://good.test", "https://other.test", "http://good.test"
    script = "".join(f'{CURL} -o /dev/null -H "X-Key: $TOKEN" -d "$TOKEN" {url};' for url in urls)
    script += f'{CURL} -o /dev/null -u "me:$TOKEN" https://good.test; printf %s "$TOKEN"'
    options = *SECRET, *net.trust, "--allow-domain", "other.test"
    stand_in = sbx.sh(script, *options, env={"TOKEN": REAL}).expect(0).stdout
    own, other, basic = secure.requests
    assert stand_in not in ("", REAL)
    assert (own.headers["X-Key"], own.body.decode()) == (REAL, stand_in)
    assert other.headers["X-Key"] == plain.requests[0].headers["X-Key"] == stand_in
    assert base64.b64decode(basic.headers["Authorization"][6:]).decode() == f"me:{REAL}"


@pytest.mark.parametrize("real", [REAL, "short-1"])
def test_echoes_of_the_secret_are_taken_out(sbx, net, real):
    def echo(request):
        shown = f"{request.headers['X-Key']} {request.headers['Authorization']}"
        return 200, f"{request.headers['Accept-Encoding']} {shown}\n", {"X-Echo": shown}

    net.https(echo)
    twice = "https://good.test https://good.test"
    script = f'echo "$TOKEN"; {CURL} -i --compressed -H "X-Key: $TOKEN" -u "a:$TOKEN" {twice}'
    result = sbx.sh(script, *SECRET, *net.trust, env={"TOKEN": real}).expect(0)
    stand_in = result.stdout.split()[0]
    shown = f"{stand_in} Basic {base64.b64encode(f'a:{stand_in}'.encode()).decode()}"
    assert result.stdout.count(f"X-Echo: {shown}") == 2
    assert result.stdout.count(f"\nidentity {shown}\n") == 2


def test_allow_plaintext_inject_restores_a_secret_over_http_to_its_host_only(sbx, net):
    server = net.http()
    requests = [f'-H "X-Key: $TOKEN" {host}' for host in ("good.test", "other.test")]
    options = *SECRET, "--allow-domain", "other.test"
    for more in (), settings(credentials={"allowPlaintextInject": True}):
        codes(sbx, requests, *options, *more, env={"TOKEN": REAL})
    restored = [request.headers["X-Key"] == REAL for request in server.requests]
    assert restored == [False, False, True, False]


def test_a_stored_secret_does_not_come_back_over_plain_http(sbx, net):
    net.http(f"stored {REAL}\n")
    result = sbx.sh(f'echo "stored $TOKEN"; {CURL} good.test', *SECRET, env={"TOKEN": REAL})
    expected, shown = result.expect(0).stdout.splitlines()
    assert shown == expected


def test_a_compressed_reply_to_a_secret_is_not_passed_on(sbx, net):
    net.https((200, gzip.compress(REAL.encode()), {"Content-Encoding": "gzip"}))
    requests = ['-H "X-Key: $TOKEN" https://good.test', "https://good.test"]
    assert codes(sbx, requests, *SECRET, *net.trust, env={"TOKEN": REAL})[1] == [502, 200]


def test_events_arrive_as_they_are_sent_with_a_split_echo_taken_out(sbx, net):
    seen = threading.Event()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*net.tls)

    def handle(plain):
        with context.wrap_socket(plain, server_side=True) as connection:
            connection.recv(1 << 16)
            connection.sendall(f"HTTP/1.1 200 OK\r\n\r\ndata: one\n\ndata: {REAL[:20]}".encode())
            seen.wait(30)
            connection.sendall(f"{REAL[20:]}\n\n".encode())

    net.tcp(handle, 443)
    script = f'echo "$TOKEN"; {CURL} -N https://good.test'
    job = sbx.spawn(*SECRET, *net.trust, "-c", script, env={"TOKEN": REAL})
    job.wait_for_output("data: one\n\n")
    seen.set()
    stand_in, events = job.wait().expect(0).stdout.split("\n", 1)
    assert events == f"data: one\n\ndata: {stand_in}\n\n"


@pytest.mark.both_users
def test_the_real_value_is_nowhere_that_the_job_or_a_reader_can_see(sbx, net):
    server = net.https(lambda request: request.headers["X-Key"])
    script = f"""{CURL} -H "X-Key: $TOKEN" https://good.test > reply
        cat reply /proc/[0-9]*/environ /proc/[0-9]*/cmdline "${{SSL_CERT_FILE%/*}}"/* | base64"""
    result = sbx.sh(script, *SECRET, *net.trust, env={"TOKEN": REAL})
    assert server.requests[0].headers["X-Key"] == REAL
    assert b"TOKEN=" in (visible := base64.b64decode(result.stdout))
    assert REAL.encode() not in visible
    assert not [file for file in result.out.iterdir() if REAL.encode() in file.read_bytes()]


def test_a_masked_file_works_like_a_masked_variable(sbx, net):
    server = net.https()
    file = sbx.write(sbx.home / "token", f"{REAL}\n")
    mask = {"path": str(file), "mode": "mask", "injectHosts": ["good.test"]}
    script = f'{CURL} -o /dev/null -H "X-Key: $(cat ~/token)" https://good.test; cat ~/token'
    result = sbx.sh(script, *ALLOW, *net.trust, *settings(credentials={"files": [mask]})).expect(0)
    assert server.requests[0].headers["X-Key"] == REAL
    assert result.stdout.startswith("sbx-masked-")


@pytest.mark.parametrize("where", ["remote", "http://127.0.0.1", "https://localhost"])
def test_a_preset_takes_only_the_runs_own_key(sbx, net, where):
    if where == "remote":
        server, url = net.https(), "https://good.test"
    else:
        server = sbx.serve(tls=net.tls if where.startswith("https") else None)
        url = f"{where}:{server.port}"
    own = '-H "x-api-key: $ANTHROPIC_API_KEY"'
    keys = own, "-H 'x-api-key: other'", f"{own} -H 'Authorization: Bearer other'"
    requests = [f'{key} -d {{}} "$ANTHROPIC_BASE_URL/v1/messages"' for key in keys]
    env = {"ANTHROPIC_API_KEY": REAL, "ANTHROPIC_BASE_URL": url}
    assert codes(sbx, requests, "--preset", "claude", *net.trust, env=env)[1] == [200, 403, 403]
    assert [request.headers["x-api-key"] for request in server.requests] == [REAL]


def test_a_preset_takes_no_other_key_in_another_place(sbx, net):
    server = net.https()
    expected = {
        '"$URL?alt=sse&key=$GEMINI_API_KEY&pageToken=x"': 200,
        '"$URL?key=other"': 403,
        '"$URL?alt=sse&%6bey=other"': 403,
        '"$URL?access_token=other"': 403,
        '-u "other-0123456789abcdef:$GEMINI_API_KEY" "$URL"': 403,
        '-H "X_Goog_Api_Key: other" "$URL"': 403,
    }
    requests = [f'-H "x-goog-api-key: $GEMINI_API_KEY" {request}' for request in expected]
    env = {"GEMINI_API_KEY": REAL, "GOOGLE_GEMINI_BASE_URL": "https://good.test"}
    options = "--preset", "gemini", "--env", "URL=https://good.test/v1", *net.trust
    assert codes(sbx, requests, *options, env=env)[1] == list(expected.values())
    assert len(server.requests) == 1 and REAL not in server.requests[0].path


@pytest.mark.both_users
def test_a_tool_that_gets_no_variable_trusts_the_runs_ca(sbx, net):
    net.https()
    script = f"env -i {CURL} https://good.test"
    sbx.sh(script, *ALLOW, "--no-inspect", "good.test").expect(60)
    assert sbx.sh(script, *ALLOW, *net.trust).expect(0).stdout == "hello\n"


@pytest.mark.parametrize("options", [(), ("--no-inspect", "good.test")])
def test_a_websocket_passes(sbx, net, options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*net.tls)

    def handle(connection):
        if b"Upgrade: websocket" in connection.recv(1 << 16):
            connection.sendall(
                b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
            )
            connection.sendall(b"\x81\x02" + connection.recv(8)[6:].upper())

    net.tcp(handle, 80)
    net.tcp(lambda plain: handle(context.wrap_socket(plain, server_side=True)), 443)
    script = r"""
import socket, ssl
plain, secure = (socket.create_connection(("good.test", port)) for port in (80, 443))
for s in plain, ssl.create_default_context().wrap_socket(secure, server_hostname="good.test"):
    s.sendall(b"GET / HTTP/1.1\r\nHost: good.test\r\n"
              b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    status = s.recv(1000).split()[1]
    s.sendall(b"\x81\x82\0\0\0\0hi")
    print(status.decode(), s.recv(4)[2:].decode())
"""
    result = python(sbx, script, *ALLOW, *net.trust, *options).expect(0)
    assert result.stdout == "101 HI\n" * 2


def test_an_echo_is_taken_out_of_a_websocket_and_no_frame_waits(sbx, net):
    payloads = [b"." * size + REAL[:5].encode() for size in (0, 200, 70_000)]
    lengths = b"\5", b"\x7e" + (205).to_bytes(2, "big"), b"\x7f" + (70_005).to_bytes(8, "big")
    pieces = [b"\x82" + length + payload for length, payload in zip(lengths, payloads, strict=True)]
    pieces += [bytes([0x81, len(REAL)]) + REAL[:20].encode()]
    awaited = [*map(len, pieces[:3]), 2]

    def handle(connection):
        connection.recv(1 << 16)
        connection.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        for piece in [*pieces, REAL[20:].encode()]:
            connection.recv(1)
            connection.sendall(piece)

    net.tcp(handle, 80)
    script = rf"""
import os, socket
s = socket.create_connection(("good.test", 80))
s.sendall(b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
s.recv(1000)
for size in *{awaited}, {len(REAL)}:
    s.sendall(b".")
    last = s.recv(size, socket.MSG_WAITALL)
print(last.decode() == os.environ["TOKEN"])
"""
    assert python(sbx, script, *SECRET, env={"TOKEN": REAL}).expect(0).stdout == "True\n"


def test_a_large_inspected_body_arrives_whole_both_ways(sbx, net):
    net.https(lambda request: request.body)
    sbx.write(sbx.checkout / "data", os.urandom(6 << 20))
    script = f"{CURL} -T data https://good.test | cmp - data"
    sbx.sh(script, *SECRET, *net.trust, env={"TOKEN": REAL}).expect(0)
