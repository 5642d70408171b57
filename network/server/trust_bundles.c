/* The files through which the job's tools trust the same CAs. */
#include <fcntl.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "network/formats/basic_auth.h"
#include "network/formats/nss_store.h"
#include "network/protocol.h"
#include "network/server/trust.h"

#define PEM_LINE_LENGTH 64
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_ENTRY 2

static void put_pem(Buffer *bundle, const Certificate *certificate)
{
    AUTO_ARENA Arena arena = {0};
    const char *text = base64_of(&arena, certificate->bytes, certificate->size);
    buffer_add_text(bundle, "-----BEGIN CERTIFICATE-----\n");
    while (*text) {
        size_t length = strnlen(text, PEM_LINE_LENGTH);
        buffer_add(bundle, text, length);
        buffer_add_char(bundle, '\n');
        text += length;
    }
    buffer_add_text(bundle, "-----END CERTIFICATE-----\n");
}

static void put_number(Buffer *store, uint64_t value, unsigned width)
{
    while (width-- > 0)
        buffer_add_char(store, (char)(value >> (8 * width)));
}

static void put_counted(Buffer *store, const void *bytes, size_t size, unsigned width)
{
    put_number(store, size, width);
    buffer_add(store, bytes, size);
}

/* Java reads no PEM. Its own format ends in a checksum over a password, the customary "changeit"
 * in UTF-16, and a fixed phrase. */
static void put_java_store(Arena *arena, Buffer *store, const CertificateList *certificates)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    buffer_add(store, salt, sizeof salt - 1);
    put_number(store, JKS_MAGIC, 4);
    put_number(store, JKS_VERSION, 4);
    put_number(store, certificates->count, 4);
    for (size_t i = 0; i < certificates->count; i++) {
        const char *alias = arena_format(arena, "ca-%zu", i);
        put_number(store, JKS_TRUSTED_ENTRY, 4);
        put_counted(store, alias, strlen(alias), 2);
        put_number(store, 0, 8); /* when it was added */
        put_counted(store, "X.509", strlen("X.509"), 2);
        put_counted(store, certificates->items[i].bytes, certificates->items[i].size, 4);
    }
    unsigned char checksum[SHA_DIGEST_LENGTH] = {0};
    SHA1((const unsigned char *)store->data, store->size, checksum);
    buffer_add(store, checksum, sizeof checksum);
    buffer_drop_front(store, sizeof salt - 1);
}

static bool add_authority(Arena *arena, CertificateList *list, const X509 *authority, Error *error)
{
    int size = i2d_X509(authority, NULL);
    if (size <= 0)
        return error_set(error, "cannot encode the run's CA");
    unsigned char *bytes = arena_alloc(arena, (size_t)size);
    list_add(arena, list, (Certificate){bytes, (size_t)size, true});
    i2d_X509(authority, &bytes);
    return true;
}

/* Empties `content`, whose pages serve the next bundle. The file may exist, since the jail mounts
 * it; if it were opened with O_TRUNC, ext4 would write it to the disk at once. */
static bool write_bundle(Arena *arena, const char *folder, const char *name, Buffer *content,
                         Error *error)
{
    const char *path = path_join(arena, folder, name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0 || !fd_write_all(fd, buffer_text(content), content->size, error) ||
        ftruncate(fd, (off_t)content->size) < 0 || close(fd_take(&fd)) < 0)
        return error_errno(error, "cannot write %s", path);
    buffer_truncate(content, 0);
    return true;
}

bool trust_write_bundles(const CertificateList *trusted, const X509 *authority, const char *folder,
                         Error *error)
{
    AUTO_ARENA Arena arena = {0};
    CertificateList all = {0};
    if (authority && !add_authority(&arena, &all, authority, error))
        return false;
    list_each (certificate, trusted)
        list_add(&arena, &all, *certificate);

    AUTO_BUFFER Buffer content = {0};
    if (!nss_store_encode(&arena, authority, &content, error) ||
        !write_bundle(&arena, folder, TRUST_NSS_FILE, &content, error))
        return false;
    list_each (certificate, &all)
        if (certificate->added)
            put_pem(&content, certificate);
    if (!write_bundle(&arena, folder, TRUST_ADDED_FILE, &content, error))
        return false;
    list_each (certificate, &all)
        put_pem(&content, certificate);
    if (!write_bundle(&arena, folder, TRUST_BUNDLE_FILE, &content, error))
        return false;
    put_java_store(&arena, &content, &all);
    return write_bundle(&arena, folder, TRUST_JAVA_FILE, &content, error);
}
