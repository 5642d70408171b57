#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"

/* Under AddressSanitizer each allocation is a block, so that an overrun is seen. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_BLOCK_SIZE 0
#define BLOCK_SIZE 0
#else
#define FIRST_BLOCK_SIZE 256 /* most arenas hold a path or two, and a block must be zeroed */
#define BLOCK_SIZE 8192
#endif

typedef struct ArenaBlock {
    struct ArenaBlock *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
} ArenaBlock;

static void *checked(void *memory)
{
    static const char message[] = "sbx-run: out of memory\n";
    if (memory)
        return memory;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_OWN_FAULT);
}

void *memory_alloc(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

void memory_free(void *address_of_pointer)
{
    void **pointer = address_of_pointer;
    free(*pointer);
    *pointer = NULL;
}

static ArenaBlock *add_block(ArenaBlock **place, size_t size)
{
    ArenaBlock *block = checked(size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL);
    block->size = size;
    block->next = *place;
    *place = block;
    return block;
}

void *arena_alloc(Arena *arena, size_t size)
{
    ArenaBlock *block = arena->blocks;
    if (size > BLOCK_SIZE / 4) /* goes behind the block that is being filled */
        block = add_block(block ? &block->next : &arena->blocks, size);
    else if (!block && size <= FIRST_BLOCK_SIZE)
        block = add_block(&arena->blocks, FIRST_BLOCK_SIZE);
    else if (!block || block->used + size > block->size)
        block = add_block(&arena->blocks, BLOCK_SIZE);
    void *memory = block->bytes + block->used;
    block->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return memory;
}

char *arena_copy_bytes(Arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy(Arena *arena, const char *text)
{
    return arena_copy_bytes(arena, text, strlen(text));
}

char *arena_format(Arena *arena, const char *format, ...)
{
    AUTO_BUFFER Buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_format_list(&text, format, values);
    va_end(values);
    return arena_copy_bytes(arena, text.data, text.size);
}

void arena_free(Arena *arena)
{
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
