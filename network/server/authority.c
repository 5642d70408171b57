/* Every run that may inspect makes a CA before its job starts. OpenSSL takes ten times as long to
 * start its providers as to make a key and sign, so the CA is made with the older calls, which need
 * no provider. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "network/server/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/random.h"
#include "base/text.h"

#define DAYS_BEFORE 1
#define DAYS_AFTER 365
#define KEY_ID_DIGITS 40

typedef struct {
    int id;
    const char *value;
} Extension;

static EVP_PKEY *generate_key(void)
{
    EVP_PKEY *key = EVP_PKEY_new();
    EC_KEY *pair = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
    bool made = key && pair && EC_KEY_generate_key(pair) && EVP_PKEY_set1_EC_KEY(key, pair);
    EC_KEY_free(pair);
    if (made)
        return key;
    EVP_PKEY_free(key);
    return NULL;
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

static bool name_algorithm(const X509_ALGOR *field)
{
    return X509_ALGOR_set0((X509_ALGOR *)field, OBJ_nid2obj(NID_ecdsa_with_SHA256), V_ASN1_UNDEF,
                           NULL);
}

static bool digest_signed_part(X509 *certificate, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    unsigned char *bytes = NULL;
    int size = i2d_re_X509_tbs(certificate, &bytes);
    SHA256_CTX state;
    bool done = size > 0 && SHA256_Init(&state) && SHA256_Update(&state, bytes, (size_t)size) &&
                SHA256_Final(digest, &state);
    OPENSSL_free(bytes);
    return done;
}

/* What X509_sign() does. The nonce is drawn in a call of its own, or a provider would hash it. */
static bool sign_itself(X509 *certificate, EVP_PKEY *key)
{
    const ASN1_BIT_STRING *field;
    const X509_ALGOR *algorithm;
    X509_get0_signature(&field, &algorithm, certificate);
    ASN1_BIT_STRING *signature = (ASN1_BIT_STRING *)field;
    signature->flags = ASN1_STRING_FLAG_BITS_LEFT; /* none, even if it ends in zeros */

    EC_KEY *pair = (EC_KEY *)EVP_PKEY_get0_EC_KEY(key);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    BIGNUM *inverse = NULL;
    BIGNUM *r = NULL;
    ECDSA_SIG *made = NULL;
    if (name_algorithm(algorithm) && name_algorithm(X509_get0_tbs_sigalg(certificate)) &&
        digest_signed_part(certificate, digest) && ECDSA_sign_setup(pair, NULL, &inverse, &r))
        made = ECDSA_do_sign_ex(digest, sizeof digest, inverse, r, pair);
    unsigned char *bytes = NULL;
    int size = made ? i2d_ECDSA_SIG(made, &bytes) : 0;
    ASN1_STRING_set0(signature, bytes, size > 0 ? size : 0);
    ECDSA_SIG_free(made);
    BN_clear_free(inverse);
    BN_clear_free(r);
    return size > 0;
}

/* Until the authority has a certificate, this makes one that signs itself. */
static X509 *certify(const Authority *authority, const char *name, EVP_PKEY *key,
                     const Extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    if (certificate && set_subject(certificate, name) && set_basics(certificate, key, issuer) &&
        add_extensions(certificate, issuer, extensions) &&
        (issuer == certificate ? sign_itself(certificate, key)
                               : X509_sign(certificate, authority->key, NULL) > 0))
        return certificate;
    X509_free(certificate);
    return NULL;
}

static int draw_from_kernel(unsigned char *bytes, int size)
{
    return getentropy(bytes, (size_t)size) == 0;
}

bool authority_generate(Authority *authority, Error *error)
{
    static const RAND_METHOD kernel = {.bytes = draw_from_kernel};
    AUTO_ARENA Arena arena = {0};
    const char *key_id = random_hex(&arena, KEY_ID_DIGITS, error);
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, key_id},
        {0},
    };
    if (key_id && RAND_set_rand_method(&kernel))
        authority->key = generate_key();
    if (authority->key)
        authority->certificate =
            certify(authority, "sbx-run CA for one run", authority->key, extensions);
    return (RAND_set_rand_method(NULL) && authority->certificate) ||
           error_set(error, "cannot make a CA for the run");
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
