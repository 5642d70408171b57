#include "network/server/trust.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <string.h>

#include "base/bundle.h"
#include "base/cursor.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "network/ca_variables.h"
#include "network/protocol.h"

#define BUNDLE_MOST_BYTES ((size_t)16 << 20)

typedef struct {
    Arena *arena;
    CertificateList *trusted;
    const char *folder; /* where relative paths start */
    StringList paths_read;
    bool added;
} Loading;

static void add_certificate(Loading *loading, const void *bytes, size_t size)
{
    list_each (known, loading->trusted)
        if (known->size == size && memcmp(known->bytes, bytes, size) == 0) {
            known->added = known->added || loading->added;
            return;
        }
    const char *copy = arena_copy_bytes(loading->arena, bytes, size);
    list_add(loading->arena, loading->trusted,
             (Certificate){(const unsigned char *)copy, size, loading->added});
}

/* Takes certificates only, so a key in the same file never reaches the job. */
static size_t add_pem(Loading *loading, const Buffer *text)
{
    BIO *input = BIO_new_mem_buf(buffer_text(text), (int)text->size);
    size_t count = 0;
    unsigned char *bytes;
    long size;
    while (input && !BIO_eof(input)) {
        if (!PEM_bytes_read_bio(&bytes, &size, NULL, PEM_STRING_X509, input, NULL, NULL))
            continue; /* a damaged one does not cost those after it */
        add_certificate(loading, bytes, (size_t)size);
        OPENSSL_free(bytes);
        count++;
    }
    BIO_free(input);
    ERR_clear_error();
    return count;
}

static bool add_der(Loading *loading, const void *bytes, size_t size)
{
    const unsigned char *start = bytes;
    const unsigned char *end = start;
    X509 *certificate = d2i_X509(NULL, &end, (long)size);
    if (!certificate)
        return false;
    X509_free(certificate);
    add_certificate(loading, start, (size_t)(end - start));
    return true;
}

static bool add_file(Loading *loading, const char *path, Error *error)
{
    AUTO_BUFFER Buffer content = {0};
    if (!file_read(AT_FDCWD, path, BUNDLE_MOST_BYTES, &content, error))
        return false;
    if (add_pem(loading, &content) > 0 || add_der(loading, buffer_text(&content), content.size))
        return true;
    error_set(error, "%s holds no certificate", path);
    return error_fix(error, "give a CA's certificate in PEM or DER form");
}

static const char *located(const Loading *loading, const char *path)
{
    return *path == '/' || !loading->folder ? path
                                            : path_join(loading->arena, loading->folder, path);
}

/* A tool would pass over such a file if it were unusable, and so do we. */
static void add_if_usable(Loading *loading, const char *path)
{
    Error unusable;
    path = path ? located(loading, path) : NULL;
    if (!path || strings_contain(&loading->paths_read, path))
        return;
    list_add(loading->arena, &loading->paths_read, path);
    add_file(loading, path, &unusable);
}

/* The system's own folder holds what its bundle does. */
static void add_folder(Loading *loading, const char *spelled)
{
    const char *folder = located(loading, spelled);
    StringList names = {0};
    Error unusable;
    if (text_equal(folder, "/etc/ssl/certs") ||
        !folder_list(loading->arena, AT_FDCWD, path_join(loading->arena, folder, "."), &names,
                     &unusable))
        return;
    list_each (name, &names)
        if (text_ends_with(*name, ".0") || text_ends_with(*name, ".1") ||
            text_ends_with(*name, ".pem") || text_ends_with(*name, ".crt"))
            add_if_usable(loading, path_join(loading->arena, folder, *name));
}

/* In a JKS file each certificate follows the name of its type, in the clear. */
static void add_jks(Loading *loading, const Buffer *store)
{
    static const char mark[] = "\0\5X.509";
    Cursor rest = cursor_over(store->data, store->size);
    for (const uint8_t *found; (found = memmem(rest.next, rest.left, mark, sizeof mark - 1));) {
        cursor_take(&rest, (size_t)(found - rest.next) + sizeof mark - 1);
        Cursor certificate = cursor_take_counted(&rest, 4);
        if (certificate.overrun || !add_der(loading, certificate.next, certificate.left))
            return;
    }
}

static bool add_pkcs12(Loading *loading, const Buffer *content, const char *password)
{
    const unsigned char *bytes = (const unsigned char *)content->data;
    PKCS12 *store = d2i_PKCS12(NULL, &bytes, (long)content->size);
    STACK_OF(X509) *certificates = NULL;
    bool parsed = store && PKCS12_parse(store, password, NULL, NULL, &certificates);
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        unsigned char *der = NULL;
        int size = i2d_X509(sk_X509_value(certificates, i), &der);
        if (size > 0)
            add_certificate(loading, der, (size_t)size);
        OPENSSL_free(der);
    }
    sk_X509_pop_free(certificates, X509_free);
    PKCS12_free(store);
    ERR_clear_error();
    return parsed;
}

/* The value of the last such option, which may be quoted; or NULL. */
static const char *java_option(Arena *arena, const char *options, const char *prefix)
{
    const char *value = NULL;
    for (const char *at = options; (at = strstr(at, prefix));)
        value = at += strlen(prefix);
    if (!value)
        return NULL;
    if (*value == '"' || *value == '\'')
        return arena_copy_bytes(arena, value + 1, strcspn(value + 1, (char[]){*value, '\0'}));
    return arena_copy_bytes(arena, value, strcspn(value, " \t\n\"'"));
}

static void add_java_store(Loading *loading, const char *options)
{
    const char *path = java_option(loading->arena, options, JAVA_TRUST_STORE "=");
    const char *password = java_option(loading->arena, options, JAVA_TRUST_STORE "Password=");
    AUTO_BUFFER Buffer store = {0};
    Error unusable;
    if (path && file_read(AT_FDCWD, located(loading, path), BUNDLE_MOST_BYTES, &store, &unusable) &&
        store.size > 0 && !add_pkcs12(loading, &store, password ? password : JAVA_STORE_PASSWORD))
        add_jks(loading, &store);
}

static void add_named(Loading *loading, CaVariableKind kind, const char *value)
{
    if (kind == CA_JAVA_OPTIONS) {
        add_java_store(loading, value);
    } else if (kind == CA_FOLDERS) {
        StringList folders = strings_split(loading->arena, value, ":");
        list_each (folder, &folders)
            add_folder(loading, *folder);
    } else {
        add_if_usable(loading, value);
    }
}

bool trust_load(Arena *arena, const ProxySpec *spec, CertificateList *trusted, Error *error)
{
    Loading loading = {.arena = arena, .trusted = trusted, .folder = spec->caller_folder};
    add_if_usable(&loading, default_authorities(arena));

    loading.added = true;
    for (const CaVariable *variable = CA_VARIABLES; variable->name; variable++) {
        const char *value = environment_get(spec->caller_environment, variable->name);
        if (value)
            add_named(&loading, variable->kind, value);
    }

    list_each (path, &spec->ca_files)
        if (!add_file(&loading, *path, error))
            return error_wrap(error, "cannot trust a CA");
    return true;
}

/* First adds to the store each certificate in whose bytes the issuer's name occurs; RFC 5280 has a
 * CA spell it in one way. That is only a filter: OpenSSL then picks and verifies as usual. */
static int find_issuer(X509 **issuer, X509_STORE_CTX *context, X509 *subject)
{
    X509_STORE *store = X509_STORE_CTX_get0_store(context);
    const CertificateList *trusted = X509_STORE_get_ex_data(store, 0);
    const unsigned char *name;
    size_t name_size;
    if (!X509_NAME_get0_der(X509_get_issuer_name(subject), &name, &name_size))
        return -1;
    list_each (candidate, trusted) {
        const unsigned char *bytes = candidate->bytes;
        if (!memmem(bytes, candidate->size, name, name_size))
            continue;
        X509 *parsed = d2i_X509(NULL, &bytes, (long)candidate->size);
        if (parsed)
            X509_STORE_add_cert(store, parsed);
        X509_free(parsed);
    }
    return X509_STORE_CTX_get1_issuer(issuer, context, subject);
}

X509_STORE *trust_make_store(const CertificateList *trusted)
{
    X509_STORE *store = X509_STORE_new();
    if (!store || !X509_STORE_set_ex_data(store, 0, (void *)trusted)) {
        X509_STORE_free(store);
        return NULL;
    }
    X509_STORE_set_get_issuer(store, find_issuer);
    return store;
}
