/* The store is an SQLite database with a row for each PKCS #11 object and a column for each
 * attribute. Ours has two rows, so it is two pages: the schema and one leaf. Writing those here
 * spares each run the loading of SQLite. */
#include "network/formats/nss_store.h"

#include <openssl/sha.h>
#include <stdint.h>
#include <string.h>

#define PAGE_BYTES 16384
#define FILE_HEADER_BYTES 100
#define LEAF_HEADER_BYTES 8
#define MOST_ROWS 2
#define LARGEST_CERTIFICATE 4096 /* parts of it come twice more, and all must fit a page */

typedef enum {
    ID,
    CLASS,
    TOKEN,
    PRIVATE,
    LABEL,
    VALUE,
    TYPE,
    ISSUER,
    SERIAL,
    SUBJECT,
    DIGEST,
    SERVER_TRUST,
    FILLED_COLUMNS
} Column;

/* A column is "a" and the attribute's number. Those after the filled ones stay NULL: old releases
 * of NSS fail a whole query that names a column which is not there. */
static const char SCHEMA[] =
    "CREATE TABLE nssPublic (id, a0, a1, a2, a3, a11, a80, a81, a82, a101, ace5363b4, ace536358, "
    "a102, a170, ace534352, ace5363b5, ace536359, ace53635a, ace53635b, ace536360)";

typedef struct {
    enum {
        FIELD_NULL,
        FIELD_BYTE,
        FIELD_BLOB,
        FIELD_TEXT
    } kind;
    const void *bytes;
    size_t size;
} Field;

#define LITERAL(kind, text)                                                                        \
    {                                                                                              \
        kind, text, sizeof(text) - 1                                                               \
    }

/* Seven bits a byte, the highest first. */
static void put_varint(Buffer *buffer, size_t value)
{
    for (unsigned shift = 21; shift > 0; shift -= 7) {
        if (value >> shift)
            buffer_add_char(buffer, (char)(0x80 | (value >> shift)));
    }
    buffer_add_char(buffer, (char)(value & 0x7f));
}

static void set_u16(char *at, size_t value)
{
    at[0] = (char)(value >> 8);
    at[1] = (char)value;
}

static void put_cell(Buffer *cell, size_t row, const Field *fields, size_t count)
{
    AUTO_BUFFER Buffer types = {0};
    AUTO_BUFFER Buffer values = {0};
    for (const Field *field = fields; field < fields + count; field++) {
        size_t counted = 2 * field->size + (field->kind == FIELD_TEXT ? 13 : 12);
        put_varint(&types, field->kind >= FIELD_BLOB ? counted : field->kind);
        if (field->size)
            buffer_add(&values, field->bytes, field->size);
    }
    put_varint(cell, 1 + types.size + values.size);
    put_varint(cell, row);
    put_varint(cell, 1 + types.size);
    buffer_add(cell, types.data, types.size);
    buffer_add(cell, values.data, values.size);
}

/* A table's only page. Its header lies at `start`, and its cells grow down from the end. */
static void fill_leaf(char *page, size_t start, const Field *fields, size_t rows, size_t columns)
{
    size_t content = PAGE_BYTES;
    for (size_t row = 0; row < rows; row++) {
        AUTO_BUFFER Buffer cell = {0};
        put_cell(&cell, row + 1, fields + row * columns, columns);
        content -= cell.size;
        memcpy(page + content, cell.data, cell.size);
        set_u16(page + start + LEAF_HEADER_BYTES + 2 * row, content);
    }
    page[start] = 0x0d;
    set_u16(page + start + 3, rows);
    set_u16(page + start + 5, content);
}

static void fill_first_page(char *page)
{
    static const Field table[] = {
        LITERAL(FIELD_TEXT, "table"),     LITERAL(FIELD_TEXT, "nssPublic"),
        LITERAL(FIELD_TEXT, "nssPublic"), LITERAL(FIELD_BYTE, "\2"), /* its page */
        LITERAL(FIELD_TEXT, SCHEMA),
    };
    static const char versions_and_fractions[] = {1, 1, 0, 64, 32, 32};
    memcpy(page, "SQLite format 3", 16);
    set_u16(page + 16, PAGE_BYTES);
    memcpy(page + 18, versions_and_fractions, sizeof versions_and_fractions);
    page[31] = 2; /* pages */
    page[47] = 4; /* the schema's format */
    page[59] = 1; /* UTF-8 */
    fill_leaf(page, FILE_HEADER_BYTES, table, 1, ARRAY_COUNT(table));
}

/* Takes what an i2d function allocated. */
static Field der_field(Arena *arena, int size, unsigned char **der)
{
    Field field = {0};
    if (size > 0)
        field =
            (Field){FIELD_BLOB, arena_copy_bytes(arena, (char *)*der, (size_t)size), (size_t)size};
    OPENSSL_free(*der);
    *der = NULL;
    return field;
}

/* Two objects: the certificate, and the trust in it. Numbers are four bytes, the highest first. */
static bool fill_objects(Arena *arena, char *page, const X509 *authority, Error *error)
{
    unsigned char *der = NULL;
    Field value = der_field(arena, i2d_X509(authority, &der), &der);
    Field subject = der_field(arena, i2d_X509_NAME(X509_get_subject_name(authority), &der), &der);
    Field issuer = der_field(arena, i2d_X509_NAME(X509_get_issuer_name(authority), &der), &der);
    Field serial =
        der_field(arena, i2d_ASN1_INTEGER(X509_get0_serialNumber(authority), &der), &der);
    unsigned char digest[SHA_DIGEST_LENGTH];
    if (!value.size || !subject.size || !issuer.size || !serial.size ||
        !SHA1(value.bytes, value.size, digest))
        return error_set(error, "cannot encode the run's CA");
    /* Only a CA of the caller's can be so large, and other tools still work with it. */
    size_t rows = value.size <= LARGEST_CERTIFICATE ? MOST_ROWS : 0;
    const Field objects[MOST_ROWS * FILLED_COLUMNS] = {
        [ID] = LITERAL(FIELD_BYTE, "\1"),
        [CLASS] = LITERAL(FIELD_BLOB, "\0\0\0\1"), /* CKO_CERTIFICATE */
        [TOKEN] = LITERAL(FIELD_BLOB, "\1"),
        [PRIVATE] = LITERAL(FIELD_BLOB, "\0"),
        [LABEL] = LITERAL(FIELD_BLOB, "sbx-run"),
        [VALUE] = value,
        [TYPE] = LITERAL(FIELD_BLOB, "\0\0\0\0"), /* CKC_X_509 */
        [ISSUER] = issuer,
        [SERIAL] = serial,
        [SUBJECT] = subject,

        [FILLED_COLUMNS + ID] = LITERAL(FIELD_BYTE, "\2"),
        [FILLED_COLUMNS + CLASS] = LITERAL(FIELD_BLOB, "\xce\x53\x43\x53"), /* CKO_NSS_TRUST */
        [FILLED_COLUMNS + TOKEN] = LITERAL(FIELD_BLOB, "\1"),
        [FILLED_COLUMNS + PRIVATE] = LITERAL(FIELD_BLOB, "\0"),
        [FILLED_COLUMNS + ISSUER] = issuer,
        [FILLED_COLUMNS + SERIAL] = serial,
        [FILLED_COLUMNS + DIGEST] = {FIELD_BLOB, digest, sizeof digest},
        /* CKT_NSS_TRUSTED_DELEGATOR */
        [FILLED_COLUMNS + SERVER_TRUST] = LITERAL(FIELD_BLOB, "\xce\x53\x43\x52"),
    };
    fill_leaf(page, 0, objects, rows, FILLED_COLUMNS);
    return true;
}

bool nss_store_encode(Arena *arena, const X509 *authority, Buffer *file, Error *error)
{
    char *first = arena_alloc(arena, PAGE_BYTES);
    char *second = arena_alloc(arena, PAGE_BYTES);
    fill_first_page(first);
    if (!authority)
        fill_leaf(second, 0, NULL, 0, 0);
    else if (!fill_objects(arena, second, authority, error))
        return false;
    buffer_add(file, first, PAGE_BYTES);
    buffer_add(file, second, PAGE_BYTES);
    return true;
}
