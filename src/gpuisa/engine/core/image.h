/* The records of an image, which image_writer.py writes, and running the printers among them.
 *
 * An image is an array of 32-bit numbers. A record refers to another by its index there, and 0 refers to none.
 * An image gets here only after its checksum was found right, so references are not checked. */

enum { IMAGE_VERSION = 4 };

typedef uint32_t Reference;
typedef const uint32_t *Image;

static inline const void *record_at(Image image, Reference reference) { return image + reference; }

/* ---- Printers: see printers.py. Each begins with its kind ---- */

enum { TEXT, LOOKUP, JOINED, RANGES, INTEGER, REAL, REFUSED, UNCOMPILED, STEP };

enum { LONGEST_PRINTED = 512 };

typedef struct { uint32_t count; Reference items[]; } ListRecord;
typedef struct { uint32_t count, dwords[]; } NumberRecord; /* the lowest dword first */
typedef struct { uint32_t width, flip[2], run_count; Run runs[]; } FieldRecord;

typedef struct { uint32_t kind, size; char text[]; } TextRecord;
typedef struct { uint32_t kind; Reference entries; Run runs[2]; } LookupRecord;
typedef struct { uint32_t kind, count; Reference parts[]; } JoinedRecord;
typedef struct { uint32_t start[2]; Reference printer; } Range;
typedef struct { uint32_t kind; Reference field; uint32_t count; Range ranges[]; } RangesRecord;
typedef struct { uint32_t kind; Reference field; uint32_t is_hex, is_signed, shift; } IntegerRecord;
typedef struct { uint32_t kind; Reference field; uint32_t exponent_bits, style, precision; } RealRecord;

/* ---- The tree and the forms ---- */

/* A node has the lookups that lead from a word to the next step. A leaf has none, but a list of forms. */
typedef struct { uint32_t kind; Reference mask, children, forms; } StepRecord;
typedef struct { Reference mnemonic, head, mask, match, slots; uint32_t size, is_data; } FormRecord;
/* `quiet`, if any, has bits for the mask with which the slot prints nothing. */
typedef struct { Reference printer, lead, mask, tails, branch, quiet; uint32_t unofficial; } SlotRecord;
typedef struct { Reference mask, match, field; uint32_t size; } TailRecord;
typedef struct { Reference bits, flip; uint32_t scale, shows_address, is_absolute; } BranchRecord;
typedef struct { Reference header; uint32_t size, share_start, share_width; Reference default_share; } BundleRecord;

/* At index 0. */
typedef struct { uint32_t version, unit, word_size, longest; Reference root, bundle; } HeaderRecord;

static Word word_at(Image image, Reference reference) {
    const NumberRecord *number = record_at(image, reference);
    return load_word(number->dwords, sizeof(uint32_t) * number->count);
}

static inline uint64_t field_value(const FieldRecord *field, const Word *word) {
    return runs_value(field->runs, field->run_count, word) ^ two_dwords(field->flip);
}

/* The first record from here on that is no lookup. */
static inline Reference looked_up(Image image, Reference reference, const Word *word) {
    while (image[reference] == LOOKUP) {
        const LookupRecord *lookup = record_at(image, reference);
        reference = image[lookup->entries + runs_value(lookup->runs, 2, word)];
    }
    return reference;
}

static inline Reference range_of(Image image, const RangesRecord *record, const Word *word) {
    uint64_t value = field_value(record_at(image, record->field), word);
    const Range *first = record->ranges;
    for (uint32_t count = record->count; count > 1; count -= count / 2)
        if (two_dwords(first[count / 2].start) <= value) first += count / 2;
    return first->printer;
}

static inline char *put_integer(char *place, Image image, const IntegerRecord *record, const Word *word) {
    const FieldRecord *field = record_at(image, record->field);
    uint64_t value = field_value(field, word);
    if (record->is_signed && value >> (field->width - 1)) {
        value = -sign_extended(value, field->width);
        *place++ = '-';
    }
    value <<= record->shift;
    return record->is_hex ? put_hex(put(place, "0x", 2), value) : put_decimal(place, value);
}

/* Code has the same few constants again and again, and to spell one exactly takes as long as ten instructions. */
enum { SPELLED_BITS = 9, LONGEST_SPELLED = 40 };
typedef struct { uint64_t bits; uint32_t style, precision, size; char text[LONGEST_SPELLED]; } Spelled;

/* Null on an error. */
static char *put_double(char *place, double value, uint32_t style, uint32_t precision) {
    static Spelled recent[1 << SPELLED_BITS];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    Spelled *known = &recent[mixed(0, bits ^ bits >> 32) * ODD[1] >> (64 - SPELLED_BITS)];
    if (known->bits == bits && known->style == style && known->precision == precision)
        return put(place, known->text, known->size);
    char *text = PyOS_double_to_string(value, (char)style, precision, 0, NULL);
    if (!text) return NULL;
    size_t size = strlen(text);
    if (size <= LONGEST_SPELLED) {
        *known = (Spelled){bits, style, precision, (uint32_t)size, {0}};
        memcpy(known->text, text, size);
    }
    place = put(place, text, size);
    PyMem_Free(text);
    return place;
}

/* Null on an error. */
static char *put_real(char *place, Image image, const RealRecord *record, const Word *word) {
    const FieldRecord *field = record_at(image, record->field);
    int fraction_bits = field->width - 1 - record->exponent_bits, bias = (1 << (record->exponent_bits - 1)) - 1;
    uint64_t bits = field_value(field, word), significand = bits & low_bits(fraction_bits);
    int exponent = (int)(bits >> fraction_bits & low_bits(record->exponent_bits));
    if (exponent) significand |= (uint64_t)1 << fraction_bits;
    else exponent = 1; /* a subnormal number */
    double value = ldexp((double)significand, exponent - bias - fraction_bits);
    if (bits >> (field->width - 1)) value = -value;
    return put_double(place, value, record->style, record->precision);
}

typedef enum { FAILED = -1, NOT_DECODED, DECODED, NEEDS_PYTHON } Outcome;

static Outcome run_compound_printer(char **place, Image image, Reference printer, const Word *word);

/* Writes at most LONGEST_PRINTED bytes, and moves `place` past them. Most printers only look up a text. */
static inline Outcome run_printer(char **place, Image image, Reference printer, const Word *word) {
    printer = looked_up(image, printer, word);
    const TextRecord *text = record_at(image, printer);
    if (text->kind != TEXT) {
        char *end = *place; /* so that the caller's own can stay in a register */
        Outcome outcome = run_compound_printer(&end, image, printer, word);
        *place = end;
        return outcome;
    }
    *place = put_short(*place, text->text, text->size);
    return DECODED;
}

static Outcome run_compound_printer(char **place, Image image, Reference printer, const Word *word) {
    const void *record = record_at(image, printer);
    switch (image[printer]) {
    case JOINED: {
        const JoinedRecord *joined = record;
        Outcome outcome = DECODED;
        for (uint32_t i = 0; i < joined->count && outcome == DECODED; i++)
            outcome = run_printer(place, image, joined->parts[i], word);
        return outcome;
    }
    case RANGES:
        return run_printer(place, image, range_of(image, record, word), word);
    case INTEGER:
        *place = put_integer(*place, image, record, word);
        return DECODED;
    case REAL:
        *place = put_real(*place, image, record, word);
        return *place ? DECODED : FAILED;
    case REFUSED:
        return NOT_DECODED;
    default:
        return NEEDS_PYTHON;
    }
}
