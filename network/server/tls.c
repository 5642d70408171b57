#include "network/server/tls.h"

#include <openssl/x509v3.h>
#include <string.h>

#include "base/cursor.h"
#include "network/protocol.h"

static const unsigned char HTTP_1_1[] = {8, 'h', 't', 't', 'p', '/', '1', '.', '1'};

static bool prepare_authority(Authority *authority, const ProxySpec *spec, Error *error)
{
    if (!spec->ca_cert_path && !spec->ca_key_path)
        return authority_generate(authority, error);
    if (spec->ca_cert_path && spec->ca_key_path)
        return authority_load(authority, spec->ca_cert_path, spec->ca_key_path, error);
    error_set(error, "a CA needs both its certificate and its key");
    return error_fix(error, "set both caCertPath and caKeyPath, or neither");
}

bool tls_prepare(Tls *tls, Arena *arena, const ProxySpec *spec, Error *error)
{
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT |
                                 OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS,
                             NULL))
        return error_set(error, "cannot start OpenSSL");
    tls->method = stream_tls_method();
    if (!tls->method)
        return error_set(error, "cannot start OpenSSL");
    return trust_load(arena, spec, &tls->trusted, error) &&
           (!spec_inspects(spec) || prepare_authority(&tls->authority, spec, error)) &&
           (!spec_adds_trust(spec) ||
            trust_write_bundles(&tls->trusted, tls->authority.certificate, spec->folder, error));
}

/* AES-128 comes first because every byte is decrypted and encrypted again. */
static SSL_CTX *make_context(const SSL_METHOD *method)
{
    /* OpenSSL's texts for its errors take memory, and are never shown. */
    bool started = OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_SSL_STRINGS, NULL);
    SSL_CTX *context = started ? SSL_CTX_new(method) : NULL;
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                           "TLS_CHACHA20_POLY1305_SHA256")) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static Stream *stream_of(const SSL *session)
{
    return BIO_get_data(SSL_get_rbio(session));
}

static bool offers(const unsigned char *offered, unsigned size, const char *protocol)
{
    Cursor names = cursor_over(offered, size);
    while (names.left > 0) {
        Cursor name = cursor_take_counted(&names, 1);
        if (name.left == strlen(protocol) && memcmp(name.next, protocol, name.left) == 0)
            return true;
    }
    return false;
}

/* No other protocol is agreed on: one that we do not know could name another host. */
static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *unused)
{
    (void)unused;
    if (offers(offered, offered_size, "http/1.1")) {
        *chosen = HTTP_1_1 + 1;
        *chosen_size = HTTP_1_1[0];
        return SSL_TLSEXT_ERR_OK;
    }
    Stream *job = stream_of(session);
    job->wants_http_2 = offers(offered, offered_size, "h2");
    return job->wants_http_2 ? SSL_TLSEXT_ERR_ALERT_FATAL : SSL_TLSEXT_ERR_NOACK;
}

/* The handshake goes on without one, since many servers only ask. */
static int note_certificate_request(SSL *session, void *unused)
{
    (void)unused;
    stream_of(session)->wants_certificate = true;
    return 1;
}

static SSL_CTX *make_job_context(void)
{
    SSL_CTX *context = make_context(TLS_server_method());
    if (!context)
        return NULL;
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

static SSL_CTX *make_upstream_context(const CertificateList *trusted)
{
    SSL_CTX *context = make_context(TLS_client_method());
    X509_STORE *store = context ? trust_make_store(trusted) : NULL;
    if (!store) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_cert_store(context, store);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_cb(context, note_certificate_request, NULL);
    return context;
}

bool tls_stand_in_for(Tls *tls, Stream *job, const Host *host)
{
    if (!tls->towards_job)
        tls->towards_job = make_job_context();
    X509 *leaf = authority_issue(&tls->authority, host);
    if (!tls->towards_job || !leaf ||
        !stream_start_tls(job, SSL_new(tls->towards_job), tls->method))
        return false;
    SSL_set_accept_state(job->tls);
    return SSL_use_certificate(job->tls, leaf) &&
           SSL_use_PrivateKey(job->tls, tls->authority.leaf_key);
}

bool tls_connect_to(Tls *tls, Stream *upstream, const Host *host, bool for_http)
{
    if (!tls->towards_upstream)
        tls->towards_upstream = make_upstream_context(&tls->trusted);
    if (!tls->towards_upstream ||
        !stream_start_tls(upstream, SSL_new(tls->towards_upstream), tls->method))
        return false;

    SSL *session = upstream->tls;
    SSL_set_connect_state(session);
    X509_VERIFY_PARAM *check = SSL_get0_param(session);
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!X509_VERIFY_PARAM_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN) ||
        (for_http && SSL_set_alpn_protos(session, HTTP_1_1, sizeof HTTP_1_1) != 0))
        return false;
    if (host_is_address(host->name))
        return X509_VERIFY_PARAM_set1_ip_asc(check, host->name);
    return X509_VERIFY_PARAM_set1_host(check, host->name, 0) &&
           SSL_set_tlsext_host_name(session, host->name);
}

const char *tls_certificate_problem(const Stream *upstream)
{
    long result = SSL_get_verify_result(upstream->tls);
    return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}

bool tls_issuer_is_unknown(const Stream *upstream)
{
    switch (SSL_get_verify_result(upstream->tls)) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return true;
    default:
        return false;
    }
}

bool tls_agreed_on_http(const Stream *stream)
{
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(stream->tls, &protocol, &size);
    return size > 0;
}
