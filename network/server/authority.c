#include "network/server/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/arena.h"
#include "base/text.h"

#define DAYS_BEFORE 1
#define DAYS_AFTER 365

typedef struct {
    int id;
    const char *value;
} Extension;

static EVP_PKEY *generate_key(void)
{
    return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static bool set_subject(X509 *certificate, const char *name)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_ASC, (const unsigned char *)name,
                                      (int)strnlen(name, ub_common_name), -1, 0);
}

static bool set_basics(X509 *certificate, EVP_PKEY *key, const X509 *issuer)
{
    uint64_t serial;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_set_version(certificate, X509_VERSION_3) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -DAYS_BEFORE, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), DAYS_AFTER, 0, NULL) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(certificate, key);
}

static bool add_extensions(X509 *certificate, X509 *issuer, const Extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        bool added = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return true;
}

/* Until the authority has a certificate, this makes one that signs itself. */
static X509 *certify(const Authority *authority, const char *name, EVP_PKEY *key,
                     const Extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    if (certificate && set_subject(certificate, name) && set_basics(certificate, key, issuer) &&
        add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, authority->key, NULL) > 0)
        return certificate;
    X509_free(certificate);
    return NULL;
}

bool authority_generate(Authority *authority, Error *error)
{
    static const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    authority->key = generate_key();
    if (authority->key)
        authority->certificate =
            certify(authority, "sbx-run CA for one run", authority->key, extensions);
    return authority->certificate || error_set(error, "cannot make a CA for the run");
}

bool authority_load(Authority *authority, const char *certificate_path, const char *key_path,
                    Error *error)
{
    char no_password[] = "";
    BIO *file = BIO_new_file(certificate_path, "r");
    authority->certificate = file ? PEM_read_bio_X509(file, NULL, NULL, no_password) : NULL;
    BIO_free(file);
    file = BIO_new_file(key_path, "r");
    authority->key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, no_password) : NULL;
    BIO_free(file);

    if (!authority->certificate || !X509_check_ca(authority->certificate))
        error_set(error, "cannot read a CA's certificate from %s", certificate_path);
    else if (!authority->key)
        error_set(error, "cannot read a key from %s", key_path);
    else if (!X509_check_private_key(authority->certificate, authority->key))
        error_set(error, "%s is not the key of %s", key_path, certificate_path);
    else
        return true;
    return error_fix(error, "set caCertPath and caKeyPath to a CA's certificate and its "
                            "unencrypted key, in PEM form, or leave both out");
}

static X509 *make_leaf(Authority *authority, const char *host)
{
    AUTO_ARENA Arena arena = {0};
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name,
         arena_format(&arena, "%s:%s", host_is_address(host) ? "IP" : "DNS", host)},
        {0},
    };
    if (!authority->leaf_key)
        authority->leaf_key = generate_key();
    return authority->leaf_key ? certify(authority, host, authority->leaf_key, extensions) : NULL;
}

X509 *authority_issue(Authority *authority, const Host *host)
{
    for (size_t i = 0; i < AUTHORITY_KEPT_LEAVES; i++)
        if (authority->leaves[i].certificate &&
            text_equal(authority->leaves[i].host.name, host->name))
            return authority->leaves[i].certificate;

    size_t slot = authority->issued++ % AUTHORITY_KEPT_LEAVES;
    X509_free(authority->leaves[slot].certificate);
    authority->leaves[slot].host = *host;
    authority->leaves[slot].certificate = make_leaf(authority, host->name);
    return authority->leaves[slot].certificate;
}
