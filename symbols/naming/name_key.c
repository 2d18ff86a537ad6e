// Scans the common subset of the Itanium C++ ABI's <name> production, and falls back on the
// demangler for the rest: thunks, expressions and conversion operators.
#include "symbols/naming/name_key.h"

#include "base/hash.h"
#include "base/text_span.h"
#include "symbols/naming/demangle.h"

static constexpr size_t RUST_HASH_LENGTH = sizeof "17h0123456789abcdefE" - 1;

struct name_scanner {
    const char *position, *end;
    struct text_span qualifiers; // Of a member function.
    bool has_internal_linkage;
    size_t length;
    char normalized[2 * NAME_KEY_LENGTH_MAX]; // Without what demangle_name omits.
};

static char peek_byte(const struct name_scanner *scanner, size_t distance)
{
    return distance < (size_t)(scanner->end - scanner->position) ? scanner->position[distance] : 0;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_lowercase(char byte)
{
    return byte >= 'a' && byte <= 'z';
}

static bool skip_bytes(struct name_scanner *scanner, size_t count)
{
    if (count > (size_t)(scanner->end - scanner->position))
        return false;
    scanner->position += count;
    return true;
}

static bool skip_through(struct name_scanner *scanner, char terminator)
{
    const char *found = memchr(scanner->position, terminator, scanner->end - scanner->position);
    return found && skip_bytes(scanner, found + 1 - scanner->position);
}

static size_t read_length(struct name_scanner *scanner)
{
    size_t length = 0;
    while (is_digit(peek_byte(scanner, 0)) && length <= NAME_KEY_LENGTH_MAX)
        length = 10 * length + (*scanner->position++ - '0');
    return length;
}

static bool skip_substitution(struct name_scanner *scanner)
{
    return is_lowercase(peek_byte(scanner, 1)) ? skip_bytes(scanner, 2)
                                               : skip_through(scanner, '_');
}

static bool skip_to_group_end(struct name_scanner *scanner);

// A template argument such as "Li5E", or "LN2ns4ModeE1E" for an enumerator.
static bool skip_literal(struct name_scanner *scanner)
{
    char type = peek_byte(scanner, 1);
    scanner->position++;
    bool is_valid = type == 'N' ? skip_bytes(scanner, 1) && skip_to_group_end(scanner)
                    : type == 'S'
                        ? !is_lowercase(peek_byte(scanner, 1)) && skip_substitution(scanner)
                        : is_lowercase(type);
    return is_valid && skip_through(scanner, 'E');
}

// "Ul", the parameters, "E", an optional number and "_".
static bool skip_lambda(struct name_scanner *scanner)
{
    return peek_byte(scanner, 1) == 'l' && skip_bytes(scanner, 2) && skip_to_group_end(scanner) &&
           skip_through(scanner, '_');
}

static bool skip_token(struct name_scanner *scanner)
{
    char byte = peek_byte(scanner, 0), next = peek_byte(scanner, 1);
    switch (byte) {
    case 'S':
    case 'T':
        return skip_substitution(scanner);
    case 'A':
        return is_digit(next) && skip_through(scanner, '_');
    case 'L':
        return skip_literal(scanner);
    case 'U':
        return skip_lambda(scanner);
    case 'C':
    case 'D':
        return (is_digit(next) || (next && strchr("inpsu", next))) && skip_bytes(scanner, 2);
    default:
        return false;
    }
}

// Skips through the "E" that closes the current group: template arguments, a nested name, or the
// enclosing function of a local name. Most bytes of a large symbol table pass through this loop.
static bool skip_to_group_end(struct name_scanner *scanner)
{
    for (size_t depth = 1; depth;) {
        char byte = peek_byte(scanner, 0);
        switch (byte) {
        case '1' ... '9':
            if (!skip_bytes(scanner, read_length(scanner)))
                return false;
            continue;
        case 'F':
        case 'I':
        case 'J':
        case 'N':
        case 'Z':
            depth++;
            break;
        case 'E':
            depth--;
            break;
        case 'a' ... 'z':
        case 'B':
        case 'K':
        case 'M':
        case 'O':
        case 'P':
        case 'R':
        case 'V':
            break;
        default:
            if (!skip_token(scanner))
                return false;
            continue;
        }
        scanner->position++;
    }
    return true;
}

// Appends one component of the name to `normalized`.
static bool scan_component(struct name_scanner *scanner)
{
    if (peek_byte(scanner, 0) == 'L') {
        scanner->has_internal_linkage = true;
        scanner->position++;
    }
    const char *start = scanner->position;
    char byte = peek_byte(scanner, 0), next = peek_byte(scanner, 1);
    bool is_structor = (byte == 'C' || byte == 'D') && is_digit(next);
    bool is_valid;
    if (is_digit(byte) || byte == 'B') {
        scanner->position += byte == 'B';
        size_t length = read_length(scanner);
        start = scanner->position;
        is_valid = skip_bytes(scanner, length);
    } else if (byte == 'I' || byte == 'Z') {
        is_valid = skip_bytes(scanner, 1) && skip_to_group_end(scanner);
    } else if (byte == 'U') {
        is_valid = skip_lambda(scanner);
    } else if (byte == 'S') {
        is_valid = skip_substitution(scanner);
    } else {
        bool has_operand = (byte == 'c' && next == 'v') || (byte == 'l' && next == 'i');
        is_valid = (is_structor || (is_lowercase(byte) && !has_operand)) && skip_bytes(scanner, 2);
    }
    if (!is_valid)
        return false;
    // An identifier at the start has no prefix, so that "_Z3fooi" has the key of C's "foo".
    if (scanner->length || !is_digit(byte))
        scanner->normalized[scanner->length++] = is_digit(byte) ? ':' : '#';
    // The variants of a constructor or destructor are one function.
    size_t length = is_structor ? 1 : (size_t)(scanner->position - start);
    memcpy(scanner->normalized + scanner->length, start, length);
    scanner->length += length;
    return true;
}

// On success, `scanner->position` is at the parameters.
static bool scan_name(struct name_scanner *scanner, struct text_span name)
{
    scanner->position = name.text + strlen("_Z");
    scanner->end = name.text + name.length;
    scanner->qualifiers = (struct text_span){scanner->position, 0};
    scanner->has_internal_linkage = false;
    scanner->length = 0;
    if (peek_byte(scanner, 0) == 'Z' && !scan_component(scanner))
        return false;
    if (peek_byte(scanner, 0) != 'N') {
        bool is_valid =
            (peek_byte(scanner, 0) != 'S' || scan_component(scanner)) && scan_component(scanner);
        while (is_valid && (peek_byte(scanner, 0) == 'B' || peek_byte(scanner, 0) == 'I'))
            is_valid = scan_component(scanner);
        return is_valid;
    }
    scanner->qualifiers.text = ++scanner->position;
    for (char byte; (byte = peek_byte(scanner, 0)) && strchr("KVRO", byte); scanner->position++)
        scanner->qualifiers.length++;
    while (peek_byte(scanner, 0) != 'E')
        if (!scan_component(scanner))
            return false;
    return skip_bytes(scanner, 1);
}

static struct text_span get_stem(const char *name, size_t length)
{
    length = MIN(length, NAME_KEY_LENGTH_MAX);
    for (const char *dot = name; (dot = memchr(dot, '.', name + length - dot)); dot++)
        if (text_span_starts_with((struct text_span){dot, name + length - dot}, ".llvm."))
            return (struct text_span){name, dot - name};
    return (struct text_span){name, length};
}

static bool is_legacy_rust(struct text_span name)
{
    return name.length > RUST_HASH_LENGTH && name.text[name.length - 1] == 'E' &&
           memcmp(name.text + name.length - RUST_HASH_LENGTH, "17h", strlen("17h")) == 0;
}

static identity hash_demangled(struct text_span name,
                               const char *(*demangle)(const char *, struct arena *))
{
    AUTO_ARENA struct arena strings = {};
    return identity_of_text(
        demangle(arena_copy_string(&strings, name.text, name.length), &strings));
}

identity name_key_hash_name(const char *name, size_t length)
{
    struct text_span stem = get_stem(name, length);
    if (!text_span_starts_with(stem, "_Z") || is_legacy_rust(stem))
        return XXH3_64bits(stem.text, stem.length);
    __attribute__((uninitialized)) struct name_scanner scanner;
    return scan_name(&scanner, stem) ? XXH3_64bits(scanner.normalized, scanner.length)
                                     : hash_demangled(stem, demangle_name);
}

struct name_signature name_key_get_signature(const char *name, size_t length)
{
    struct text_span stem = get_stem(name, length);
    if (text_span_starts_with(stem, "_R"))
        return (struct name_signature){hash_demangled(stem, demangle_name), false};
    if (!text_span_starts_with(stem, "_Z"))
        return (struct name_signature){XXH3_64bits(stem.text, stem.length), true};
    if (is_legacy_rust(stem))
        return (struct name_signature){XXH3_64bits(stem.text, stem.length - RUST_HASH_LENGTH),
                                       false};
    __attribute__((uninitialized)) struct name_scanner scanner;
    bool is_scanned = scan_name(&scanner, stem);
    bool may_be_static = scanner.has_internal_linkage || text_span_starts_with(stem, "_ZZL") ||
                         memmem(stem.text, stem.length, "_GLOBAL__N", strlen("_GLOBAL__N"));
    if (!is_scanned)
        return (struct name_signature){hash_demangled(stem, demangle_signature), may_be_static};
    const char *parameters = scanner.position;
    const char *end = memchr(parameters, '.', scanner.end - parameters) ?: scanner.end;
    identity id = XXH3_64bits(scanner.normalized, scanner.length);
    id = XXH3_64bits_withSeed(scanner.qualifiers.text, scanner.qualifiers.length, id);
    return (struct name_signature){XXH3_64bits_withSeed(parameters, end - parameters, id),
                                   may_be_static};
}
