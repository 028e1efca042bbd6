/* The hot loop of disassembly. It knows no instruction set: it mirrors a table's decode tree and
 * caches operand text by (codec, bits), and asks Python for whatever it has not seen yet.
 * decode.py is the reference for every result here, and native.py builds the descriptions.
 *
 * A call into Python may let another thread in, so no pointer into a Map is kept across one. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

enum { LIMBS = 3, WORD_BYTES = 8 * LIMBS, TEXT_CACHE_LIMIT = 1 << 16, FLUSH_BYTES = 1 << 17, LOOSE = 64 };
enum { CELL_TEXT = 22, SHORT_LEAD = 8, MOST_CELL_BITS = 9, RECENT_TEXT = 46, RECENT_BITS = 14 };

/* ---- Words ---- */

typedef struct { uint64_t limb[LIMBS]; } Word;

static inline Word load_word(const void *bytes, Py_ssize_t size) {
    Word word = {{0}};
    if (size >= WORD_BYTES) memcpy(&word, bytes, WORD_BYTES);
    else memcpy(&word, bytes, size);
    return word;
}

/* Limbs are only masked and compared, so the host's byte order does not matter; bits are read as bytes. */
static inline unsigned word_bit(const Word *word, unsigned bit) {
    return ((const uint8_t *)word)[bit / 8] >> bit % 8 & 1;
}

static inline Word masked(const Word *word, const Word *mask) {
    Word result;
    for (int i = 0; i < LIMBS; i++) result.limb[i] = word->limb[i] & mask->limb[i];
    return result;
}

static inline int same(const Word *a, const Word *b) {
    uint64_t difference = 0;
    for (int i = 0; i < LIMBS; i++) difference |= a->limb[i] ^ b->limb[i];
    return !difference;
}

static inline int matches(const Word *word, const Word *mask, const Word *match) {
    for (int i = 0; i < LIMBS; i++)
        if ((word->limb[i] & mask->limb[i]) != match->limb[i]) return 0;
    return 1;
}

static int to_word(PyObject *object, void *word) {
    if (!PyBytes_Check(object) || PyBytes_GET_SIZE(object) != WORD_BYTES) {
        PyErr_SetString(PyExc_TypeError, "expected a packed word");
        return 0;
    }
    *(Word *)word = load_word(PyBytes_AS_STRING(object), WORD_BYTES);
    return 1;
}

/* ---- A hash map from (owner, bits) to a pointer ---- */

static const uint64_t ODD[LIMBS] = {0x9E3779B97F4A7C15u, 0xC2B2AE3D27D4EB4Fu, 0xD6E8FEB86659FD93u};

typedef struct { const void *owner; Word key; void *value; } Entry;
typedef struct { Entry *entries; size_t capacity, used; } Map;

static inline Entry *map_slot(const Map *map, const void *owner, const Word *key) {
    uint64_t hash = (uintptr_t)owner;
    for (int i = 0; i < LIMBS; i++) hash += (key->limb[i] ^ key->limb[i] >> 32) * ODD[i];
    for (hash = (hash ^ hash >> 32) * ODD[0] >> 32;; hash++) {
        Entry *entry = &map->entries[hash & (map->capacity - 1)];
        if (!entry->owner || (entry->owner == owner && same(&entry->key, key))) return entry;
    }
}

static int map_grow(Map *map) {
    Map larger = {NULL, map->capacity ? 2 * map->capacity : 1024, map->used};
    if (!(larger.entries = PyMem_Calloc(larger.capacity, sizeof(Entry)))) return PyErr_NoMemory(), -1;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].owner) *map_slot(&larger, map->entries[i].owner, &map->entries[i].key) = map->entries[i];
    PyMem_Free(map->entries);
    *map = larger;
    return 0;
}

/* The entry for a key, with a null value if it is new. */
static Entry *map_add(Map *map, const void *owner, const Word *key) {
    if (2 * map->used >= map->capacity && map_grow(map) < 0) return NULL;
    Entry *entry = map_slot(map, owner, key);
    if (!entry->owner) {
        *entry = (Entry){owner, *key, NULL};
        map->used++;
    }
    return entry;
}

static void map_release_objects(Map *map) {
    for (size_t i = 0; i < map->capacity; i++) {
        Py_XDECREF(map->entries[i].value);
        map->entries[i] = (Entry){0};
    }
    map->used = 0;
}

/* ---- A growing text buffer; a failed allocation is noted, and reported once ---- */

typedef struct { char *data; size_t size, capacity; int failed; } Text;

static inline char *extend(Text *text, size_t size) {
    if (text->size + size >= text->capacity) {
        size_t capacity = 2 * (text->size + size) + 256;
        char *data = PyMem_Realloc(text->data, capacity);
        if (!data) return text->failed = 1, NULL;
        text->data = data;
        text->capacity = capacity;
    }
    text->size += size;
    return text->data + text->size - size;
}

static inline void append(Text *text, const char *data, size_t size) {
    char *place = extend(text, size);
    if (!place) return;
    /* Most pieces are a few bytes, for which two overlapping copies of fixed size beat a call. */
    if (size > 16) memcpy(place, data, size);
    else if (size >= 8) memcpy(place, data, 8), memcpy(place + size - 8, data + size - 8, 8);
    else if (size >= 4) memcpy(place, data, 4), memcpy(place + size - 4, data + size - 4, 4);
    else if (size) place[0] = data[0], place[size / 2] = data[size / 2], place[size - 1] = data[size - 1];
}

/* For data after which LOOSE bytes may be read. One copy of a fixed size is quicker than choosing one. */
static inline void append_loosely(Text *text, const char *data, size_t size) {
    if (size > LOOSE || text->size + LOOSE >= text->capacity) {
        append(text, data, size);
        return;
    }
    memcpy(text->data + text->size, data, LOOSE);
    text->size += size;
}

/* The two digits of each byte, in lower and in upper case. */
typedef char Digits[256][2];
static Digits LOWER, UPPER;

static void fill_digits(Digits digits, const char *alphabet) {
    for (int byte = 0; byte < 256; byte++) digits[byte][0] = alphabet[byte >> 4], digits[byte][1] = alphabet[byte & 15];
}

static inline void append_hex(Text *text, uint64_t value, int count, Digits digits) {
    char all[16];
    for (int i = 0; i < 8; i++) memcpy(all + 14 - 2 * i, digits[value >> 8 * i & 255], 2);
    while (count < 16 && value >> 4 * count) count++;
    append(text, all + 16 - count, count);
}

static inline int append_string(Text *text, PyObject *string) {
    if (PyUnicode_Check(string) && PyUnicode_IS_COMPACT_ASCII(string))
        return append(text, PyUnicode_DATA(string), PyUnicode_GET_LENGTH(string)), 0;
    Py_ssize_t size;
    const char *data = PyUnicode_AsUTF8AndSize(string, &size);
    if (!data) return -1;
    append(text, data, size);
    return 0;
}

/* ---- The mirror of a table. Its pointers borrow from descriptions that the core keeps alive ---- */

typedef struct { Word mask, match, field; Py_ssize_t size; } Tail;

/* Before the map of texts, each codec has a small table for the short ones that it printed last. */
typedef struct { uint64_t key; uint8_t is_filled, size; char text[CELL_TEXT]; } Cell;

typedef struct {
    Word mask;
    Cell *cells; /* null if the bits of the mask cannot be folded into one limb */
    uint8_t turn, shift, cell_bits, lead_size;
    char lead[SHORT_LEAD];
    uint8_t is_special, unofficial, shows_address, is_absolute;
    PyObject *codec;
    const char *whole_lead, *branch_bits;
    Py_ssize_t whole_lead_size, branch_width, tail_count;
    Tail *tails;
    unsigned long long branch_flip;
    int branch_scale;
} Slot;

typedef struct {
    PyObject *object;
    const char *head;
    Py_ssize_t head_size, size, slot_count;
    Word mask, match;
    Slot *slots;
    Tail *tails; /* those of all its slots */
    Py_ssize_t tail_count;
    int has_branch, is_special;
} Form;

typedef struct {
    PyObject *node; /* None in a leaf */
    Word mask;
    Py_ssize_t form_count;
    Form *forms;
} Step;

/* See bundles.py. Every word is `word_size` bytes. */
typedef struct {
    const Step *header; /* null if instructions stand alone */
    unsigned size, share_start, share_width;
    unsigned long long default_share;
} Bundle;

/* Code repeats itself, so whole instructions of up to eight bytes are kept too. */
typedef struct { uint64_t key; const Form *form; uint8_t size, text_size; char text[RECENT_TEXT]; } Recent;

typedef struct {
    PyObject_HEAD
    PyObject *kept, *descend, *show, *show_data;
    Py_ssize_t unit, word_size, longest;
    Step *root;
    Bundle bundle;
    Map steps; /* also each codec's cells */
    Map texts;
    Recent *recents; /* null if the table has no instructions that fit */
} Core;

/* Zeroed memory that lives as long as the core. */
static void *allocate(Core *core, size_t count, size_t size) {
    PyObject *block = PyByteArray_FromStringAndSize(NULL, count * size + 1);
    if (!block) return NULL;
    int failed = PyList_Append(core->kept, block);
    Py_DECREF(block);
    return failed ? NULL : memset(PyByteArray_AS_STRING(block), 0, count * size);
}

static inline uint64_t turned(uint64_t limb, unsigned count) { return limb << count | limb >> (-count & 63); }

/* Find how far to turn the second limb so that its bits of the mask fall between those of the first. */
static int find_cells(Core *core, Slot *slot) {
    const uint64_t *mask = slot->mask.limb;
    while (slot->turn < 64 && mask[0] & turned(mask[1], slot->turn)) slot->turn++;
    if (slot->turn == 64 || mask[2] || slot->whole_lead_size > SHORT_LEAD) return 0;
    uint64_t folded = mask[0] | turned(mask[1], slot->turn);
    while (folded && !(folded >> slot->shift & 1)) slot->shift++;
    for (slot->cell_bits = 1; folded && slot->cell_bits < MOST_CELL_BITS; folded &= folded - 1) slot->cell_bits++;
    memcpy(slot->lead, slot->whole_lead, slot->lead_size = (uint8_t)slot->whole_lead_size);
    if ((slot->cells = map_slot(&core->steps, slot->codec, &slot->mask)->value)) return 0;
    slot->cells = allocate(core, (size_t)1 << slot->cell_bits, sizeof(Cell));
    Entry *entry = slot->cells ? map_add(&core->steps, slot->codec, &slot->mask) : NULL;
    return entry ? (entry->value = slot->cells, 0) : -1;
}

static int read_slot(Core *core, PyObject *description, Slot *slot) {
    PyObject *tails;
    int unofficial, shows_address, is_absolute;
    if (!PyArg_ParseTuple(description, "Oy#O&O!py#Kipp", &slot->codec, &slot->whole_lead, &slot->whole_lead_size,
                          to_word, &slot->mask, &PyTuple_Type, &tails, &unofficial, &slot->branch_bits,
                          &slot->branch_width, &slot->branch_flip, &slot->branch_scale, &shows_address, &is_absolute) ||
        find_cells(core, slot) < 0)
        return -1;
    slot->unofficial = unofficial, slot->shows_address = shows_address, slot->is_absolute = is_absolute;
    slot->is_special = unofficial || slot->branch_width;
    int fits = slot->branch_width <= 64;
    for (Py_ssize_t i = 0; i < slot->branch_width; i++) fits &= (uint8_t)slot->branch_bits[i] < 8 * WORD_BYTES;
    if (!fits) return PyErr_SetString(PyExc_ValueError, "a branch field is too wide"), -1;
    slot->tail_count = PyTuple_GET_SIZE(tails);
    if (!(slot->tails = allocate(core, slot->tail_count, sizeof(Tail)))) return -1;
    for (Py_ssize_t i = 0; i < slot->tail_count; i++) {
        Tail *tail = &slot->tails[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(tails, i), "O&O&O&n", to_word, &tail->mask, to_word, &tail->match,
                              to_word, &tail->field, &tail->size))
            return -1;
    }
    return 0;
}

static int read_form(Core *core, PyObject *description, Form *form) {
    PyObject *slots;
    if (!PyArg_ParseTuple(description, "Oy#O&O&nO!", &form->object, &form->head, &form->head_size, to_word, &form->mask,
                          to_word, &form->match, &form->size, &PyTuple_Type, &slots))
        return -1;
    if (form->size < 1) return PyErr_SetString(PyExc_ValueError, "a form has no size"), -1;
    form->slot_count = PyTuple_GET_SIZE(slots);
    if (!(form->slots = allocate(core, form->slot_count, sizeof(Slot)))) return -1;
    for (Py_ssize_t i = 0; i < form->slot_count; i++) {
        if (read_slot(core, PyTuple_GET_ITEM(slots, i), &form->slots[i]) < 0) return -1;
        form->tail_count += form->slots[i].tail_count;
        form->has_branch |= form->slots[i].branch_width > 0;
        form->is_special |= form->slots[i].is_special;
    }
    Tail *next = form->tails = allocate(core, form->tail_count, sizeof(Tail));
    if (!next) return -1;
    for (const Slot *slot = form->slots; slot < form->slots + form->slot_count; next += slot++->tail_count)
        memcpy(next, slot->tails, slot->tail_count * sizeof(Tail));
    return 0;
}

static Step *read_step(Core *core, PyObject *description) {
    PyObject *forms;
    Step *step = allocate(core, 1, sizeof(Step));
    if (!step || PyList_Append(core->kept, description) < 0 ||
        !PyArg_ParseTuple(description, "OO&O!", &step->node, to_word, &step->mask, &PyTuple_Type, &forms))
        return NULL;
    step->form_count = PyTuple_GET_SIZE(forms);
    if (!(step->forms = allocate(core, step->form_count, sizeof(Form)))) return NULL;
    for (Py_ssize_t i = 0; i < step->form_count; i++)
        if (read_form(core, PyTuple_GET_ITEM(forms, i), &step->forms[i]) < 0) return NULL;
    return step;
}

static int read_bundle(Core *core, PyObject *description, Bundle *bundle) {
    PyObject *header;
    if (!PyArg_ParseTuple(description, "OIIIK", &header, &bundle->size, &bundle->share_start, &bundle->share_width,
                          &bundle->default_share) ||
        !(bundle->header = read_step(core, header)))
        return -1;
    if (core->word_size > 8 || bundle->size < core->word_size || bundle->size > 255 || bundle->share_width > 64 ||
        bundle->share_start > 8 * WORD_BYTES - 64 ||
        (bundle->size / core->word_size - 1) * bundle->share_width > 8 * core->word_size || bundle->size % core->word_size)
        return PyErr_SetString(PyExc_ValueError, "a bundle's sizes are out of range"), -1;
    return 0;
}

/* ---- Decoding ---- */

/* Adds the bits that it looks at to `seen`. */
static inline const Step *find_leaf(Core *core, const Word *word, Word *seen) {
    const Step *step = core->root;
    while (step->node != Py_None) {
        Word key = masked(word, &step->mask);
        for (int i = 0; i < LIMBS; i++) seen->limb[i] |= step->mask.limb[i];
        Step *next = map_slot(&core->steps, step, &key)->value;
        if (!next) {
            PyObject *description = PyObject_CallFunction(core->descend, "Oy#", step->node, word, (Py_ssize_t)WORD_BYTES);
            next = description ? read_step(core, description) : NULL;
            Py_XDECREF(description);
            Entry *entry = next ? map_add(&core->steps, step, &key) : NULL;
            if (!entry) return NULL;
            entry->value = next;
        }
        step = next;
    }
    return step;
}

static inline Word operand_bits(const Slot *slot, const Word *word) {
    Word key = masked(word, &slot->mask);
    for (const Tail *tail = slot->tails; tail < slot->tails + slot->tail_count; tail++)
        if (matches(word, &tail->mask, &tail->match))
            for (int i = 0; i < LIMBS; i++) key.limb[i] |= word->limb[i] & tail->field.limb[i];
    return key;
}

/* A string or None, borrowed until the next call into Python. */
static inline PyObject *operand_text(Core *core, const Slot *slot, const Word *key) {
    PyObject *text = map_slot(&core->texts, slot->codec, key)->value;
    if (text) return text;
    if (!(text = PyObject_CallFunction(core->show, "Oy#", slot->codec, key, (Py_ssize_t)WORD_BYTES))) return NULL;
    if (text != Py_None && !PyUnicode_CheckExact(text)) {
        Py_DECREF(text);
        return PyErr_SetString(PyExc_TypeError, "a codec must return a string or None"), NULL;
    }
    if (core->texts.used > TEXT_CACHE_LIMIT) map_release_objects(&core->texts);
    Entry *entry = map_add(&core->texts, slot->codec, key);
    if (!entry) return Py_DECREF(text), NULL;
    Py_XDECREF(entry->value);
    return entry->value = text;
}

/* Zero if the word has none of the form's tails. */
static inline Py_ssize_t size_with_tails(const Form *form, const Word *word) {
    Py_ssize_t size = 0;
    for (const Tail *tail = form->tails; tail < form->tails + form->tail_count; tail++)
        if (matches(word, &tail->mask, &tail->match)) size = Py_MAX(size, Py_MAX(tail->size, form->size));
    return size;
}

enum { STARTS = 1, WANTED = 2, LABELLED = STARTS | WANTED };

/* One walk over some code. In a listing, `marks` has a byte for each of its bytes. */
typedef struct {
    Core *core;
    const uint8_t *code;
    Py_ssize_t size, offset;
    uint64_t address;
    Text text;
    uint8_t *marks;
    const char *label_prefix;
} Walk;

static uint8_t *mark_at(const Walk *walk, uint64_t offset) {
    return walk->marks && offset < (uint64_t)walk->size ? &walk->marks[offset] : NULL;
}

/* Where the branch at the walk's offset goes, from the start of the code. */
static uint64_t branch_offset(const Walk *walk, const Slot *slot, const Word *word, Py_ssize_t size) {
    uint64_t value = 0, sign = (uint64_t)1 << (slot->branch_width - 1);
    for (Py_ssize_t i = 0; i < slot->branch_width; i++) value |= (uint64_t)word_bit(word, (uint8_t)slot->branch_bits[i]) << i;
    value ^= slot->branch_flip;
    if (slot->is_absolute) return value * (uint64_t)slot->branch_scale - walk->address;
    return (uint64_t)walk->offset + size + ((value ^ sign) - sign) * (uint64_t)slot->branch_scale;
}

static void append_label(Walk *walk, uint64_t offset) {
    append(&walk->text, walk->label_prefix, strlen(walk->label_prefix));
    append_hex(&walk->text, walk->address + offset, 1, LOWER);
}

/* Append a branch operand, unless its codec has to. */
static int append_branch(Walk *walk, const Slot *slot, const Word *word, Py_ssize_t size) {
    uint64_t offset = branch_offset(walk, slot, word, size);
    const uint8_t *mark = mark_at(walk, offset);
    int labelled = mark && *mark == LABELLED;
    if (!labelled && !slot->shows_address) return 0;
    append(&walk->text, slot->whole_lead, slot->whole_lead_size);
    if (labelled) return append_label(walk, offset), 1;
    int negative = (int64_t)offset < 0 && -offset > walk->address;
    append(&walk->text, negative ? "-0x" : "0x", 2 + negative);
    append_hex(&walk->text, negative ? -(walk->address + offset) : walk->address + offset, 1, LOWER);
    return 1;
}

/* 1 if the operand decodes, 0 if not, -1 on an error. `cell` is where to keep its text, if anywhere. */
static Py_NO_INLINE int append_operand(Walk *walk, const Slot *slot, const Word *word, Cell *cell, uint64_t folded) {
    Word key = operand_bits(slot, word);
    PyObject *text = operand_text(walk->core, slot, &key);
    if (!text || text == Py_None) return text ? 0 : -1;
    Py_ssize_t size;
    const char *data = PyUnicode_AsUTF8AndSize(text, &size);
    if (!data) return -1;
    if (cell && size <= CELL_TEXT) {
        *cell = (Cell){folded, 1, (uint8_t)size, {0}};
        memcpy(cell->text, data, size);
    }
    append(&walk->text, slot->whole_lead, size ? slot->whole_lead_size : 0);
    return append(&walk->text, data, size), 1;
}

static inline int append_form(Walk *walk, const Form *form, const Word *word, Py_ssize_t size, int has_tail) {
    Text *text = &walk->text;
    append(text, form->head, form->head_size);
    for (const Slot *slot = form->slots; slot < form->slots + form->slot_count; slot++) {
        if (slot->is_special && slot->unofficial && !walk->marks) continue;
        if (slot->is_special && slot->branch_width && append_branch(walk, slot, word, size)) continue;
        Cell *cell = NULL;
        uint64_t key = 0;
        if (slot->cells && !(has_tail && slot->tail_count)) {
            key = (word->limb[0] & slot->mask.limb[0]) | turned(word->limb[1] & slot->mask.limb[1], slot->turn);
            uint64_t low = key >> slot->shift, high = (low >> slot->cell_bits) * ODD[0] >> (64 - slot->cell_bits);
            cell = &slot->cells[(low ^ high) & ((1u << slot->cell_bits) - 1)];
        }
        if (cell && cell->key == key && cell->is_filled && text->size + SHORT_LEAD + CELL_TEXT < text->capacity) {
            /* Copies of a fixed size need no branch; what is too much is written over next. */
            size_t lead_size = slot->lead_size & -(size_t)(cell->size > 0), end = text->size + lead_size + cell->size;
            char *place = text->data + text->size;
            memcpy(place, slot->lead, SHORT_LEAD);
            memcpy(place + lead_size, cell->text, CELL_TEXT);
            text->size = end;
            continue;
        }
        int status = append_operand(walk, slot, word, cell, key);
        if (status <= 0) return status;
    }
    return 1;
}

typedef struct { const Form *form; /* null for data */ Py_ssize_t size; Word word; } Item;

/* The instruction at the walk's offset, `place` bytes into its bundle, with its share of the header. */
static Word bundled_word(const Walk *walk, Py_ssize_t place, Py_ssize_t size) {
    const Bundle *bundle = &walk->core->bundle;
    Py_ssize_t word_size = walk->core->word_size;
    Word word = load_word(walk->code + walk->offset, size), header = {{0}};
    int has_header = place <= walk->offset && place % word_size == 0;
    if (has_header) header = load_word(walk->code + walk->offset - place, word_size);
    for (unsigned i = 0, to = bundle->share_start; i < bundle->share_width; i++, to++) {
        unsigned bit = has_header ? word_bit(&header, (place / word_size - 1) * bundle->share_width + i)
                                  : bundle->default_share >> i & 1;
        ((uint8_t *)&word)[to / 8] |= bit << to % 8;
    }
    return word;
}

static inline Recent *recent_at(const Core *core, uint64_t key) { return &core->recents[key * ODD[0] >> (64 - RECENT_BITS)]; }

static inline uint64_t first_bytes(uint64_t limb, Py_ssize_t size) {
    static const uint8_t ones[16] = {255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t mask;
    memcpy(&mask, ones + 8 - size, 8);
    return limb & mask;
}

/* Keep an item, unless the bytes after it had any say in how it was decoded. */
static void remember(Walk *walk, const Item *item, const Step *leaf, const Word *seen, size_t start) {
    Py_ssize_t size = item->size;
    size_t text_size = walk->text.size - start;
    if (size > 8 || item->form->is_special || text_size > RECENT_TEXT) return;
    if (first_bytes(seen->limb[0], size) != seen->limb[0] || seen->limb[1] || seen->limb[2]) return;
    uint64_t key = first_bytes(item->word.limb[0], size);
    for (const Form *other = leaf->forms; other < item->form; other++)
        if (!first_bytes((key ^ other->match.limb[0]) & other->mask.limb[0], size)) return;
    for (const Tail *tail = item->form->tails; tail < item->form->tails + item->form->tail_count; tail++)
        if (first_bytes(tail->mask.limb[0], size) != tail->mask.limb[0]) return;
    Recent *recent = recent_at(walk->core, key);
    *recent = (Recent){key, item->form, (uint8_t)size, (uint8_t)text_size, {0}};
    memcpy(recent->text, walk->text.data + start, text_size);
}

/* Decode the item at the walk's offset, and append its text. */
static int append_new_item(Walk *walk, Item *item) {
    Core *core = walk->core;
    Py_ssize_t left = walk->size - walk->offset;
    item->word = load_word(walk->code + walk->offset, left);
    left = Py_MIN(left, core->longest);
    Py_ssize_t place = core->bundle.header ? (Py_ssize_t)((walk->address + walk->offset) % core->bundle.size) : -1;
    if (place > 0) item->word = bundled_word(walk, place, left);
    Word seen = {{0}};
    const Step *leaf = place ? find_leaf(core, &item->word, &seen) : core->bundle.header;
    if (!leaf) return -1;
    size_t start = walk->text.size;
    for (item->form = leaf->forms; item->form < leaf->forms + leaf->form_count; item->form++) {
        if (!matches(&item->word, &item->form->mask, &item->form->match)) continue;
        Py_ssize_t longer = size_with_tails(item->form, &item->word);
        if ((item->size = longer ? longer : item->form->size) > left) continue;
        if (!place && walk->marks) return 1;
        int status = append_form(walk, item->form, &item->word, item->size, longer > 0);
        if (walk->text.failed) return PyErr_NoMemory(), -1;
        if (status > 0 && core->recents) remember(walk, item, leaf, &seen, start);
        if (status) return status;
        walk->text.size = start;
    }
    item->form = NULL;
    item->size = Py_MIN(left, core->unit);
    PyObject *text = PyObject_CallFunction(core->show_data, "y#", walk->code + walk->offset, item->size);
    int status = text ? append_string(&walk->text, text) : -1;
    Py_XDECREF(text);
    return walk->text.failed ? (PyErr_NoMemory(), -1) : status;
}

/* The same, but first among the recent ones. For those, the item's word is not set. */
static inline int append_item(Walk *walk, Item *item) {
    const Core *core = walk->core;
    Text *text = &walk->text;
    if (!core->recents || walk->size - walk->offset < 8 || text->size + RECENT_TEXT >= text->capacity)
        return append_new_item(walk, item);
    uint64_t whole;
    memcpy(&whole, walk->code + walk->offset, 8);
    uint64_t half = first_bytes(whole, 4);
    const Recent *of_half = recent_at(core, half), *of_whole = recent_at(core, whole);
    int is_half = (of_half->key == half) & (of_half->size == 4), is_whole = (of_whole->key == whole) & (of_whole->size == 8);
    if (!(is_half | is_whole)) return append_new_item(walk, item);
    const Recent *recent = is_half ? of_half : of_whole;
    item->form = recent->form;
    item->size = recent->size;
    memcpy(text->data + text->size, recent->text, RECENT_TEXT);
    text->size += recent->text_size;
    return 1;
}

static PyObject *new_tuple(const Item *item, const Text *text) {
    PyObject *size = PyLong_FromSsize_t(item->size), *string = PyUnicode_FromStringAndSize(text->data, text->size);
    PyObject *tuple = size && string ? PyTuple_Pack(3, item->form ? item->form->object : Py_None, size, string) : NULL;
    Py_XDECREF(size);
    Py_XDECREF(string);
    return tuple;
}

static PyObject *core_decode(Core *core, PyObject *args) {
    Py_buffer code;
    Py_ssize_t offset, count;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "y*nKn", &code, &offset, &address, &count)) return NULL;
    Walk walk = {.core = core, .code = code.buf, .size = code.len, .offset = Py_MAX(offset, 0), .address = address};
    PyObject *items = PyList_New(0);
    for (Item item; items && walk.offset < walk.size && count-- > 0; walk.offset += item.size) {
        item.size = walk.text.size = 0;
        PyObject *tuple = append_item(&walk, &item) < 0 ? NULL : new_tuple(&item, &walk.text);
        if (!tuple || PyList_Append(items, tuple) < 0) Py_CLEAR(items);
        Py_XDECREF(tuple);
    }
    PyMem_Free(walk.text.data);
    PyBuffer_Release(&code);
    return items;
}

/* ---- Listings ---- */

/* A listing takes two walks, because a label may come before the branch to it. The first leaves a draft:
 * for each item this record, then its text. */
typedef struct { uint32_t text_size; uint8_t size, is_branch; } Draft;

static int draft_items(Walk *walk) {
    for (Item item; walk->offset < walk->size; walk->offset += item.size) {
        size_t start = walk->text.size;
        if (!extend(&walk->text, sizeof(Draft))) return PyErr_NoMemory(), -1;
        if (append_item(walk, &item) < 0) return -1;
        Draft draft = {(uint32_t)(walk->text.size - start - sizeof(Draft)), (uint8_t)item.size, 0};
        uint8_t *mark = mark_at(walk, walk->offset);
        if (mark) *mark |= STARTS;
        for (Py_ssize_t i = 0; item.form && item.form->has_branch && i < item.form->slot_count; i++) {
            const Slot *slot = &item.form->slots[i];
            if (!slot->branch_width) continue;
            draft.is_branch = 1;
            if ((mark = mark_at(walk, branch_offset(walk, slot, &item.word, item.size))))
                *mark |= WANTED;
        }
        memcpy(walk->text.data + start, &draft, sizeof(Draft));
    }
    return extend(&walk->text, LOOSE) ? 0 : (PyErr_NoMemory(), -1);
}

static void append_words(Text *text, const uint8_t *bytes, Py_ssize_t size, Py_ssize_t unit) {
    if ((unsigned)size % (unsigned)unit) unit = 1;
    char *place = extend(text, 3 * size);
    if (!place) return;
    for (Py_ssize_t start = 0; start < size; start += unit) {
        *place++ = ' ';
        Py_ssize_t i = start + unit - 1;
        for (; i >= start + 3; i -= 4)
            for (int k = 0; k < 4; k++, place += 2) memcpy(place, UPPER[bytes[i - k]], 2);
        for (; i >= start; i--, place += 2) memcpy(place, UPPER[bytes[i]], 2);
    }
    text->size = place - text->data;
}

static int flush(Text *text, PyObject *write) {
    if (text->failed) return PyErr_NoMemory(), -1;
    PyObject *result = PyObject_CallFunction(write, "y#", text->data ? text->data : "", (Py_ssize_t)text->size);
    text->size = 0;
    Py_XDECREF(result);
    return result ? PyErr_CheckSignals() : -1;
}

static int write_lines(Walk *walk, const char *drafts, Py_ssize_t width, const char *comment, int address_digits,
                       PyObject *write) {
    Text *text = &walk->text;
    size_t comment_size = strlen(comment);
    char spaces[LOOSE];
    memset(spaces, ' ', LOOSE);
    for (Draft item; walk->offset < walk->size; walk->offset += item.size, drafts += item.text_size) {
        memcpy(&item, drafts, sizeof(Draft));
        drafts += sizeof(Draft);
        const uint8_t *mark = mark_at(walk, walk->offset);
        if (mark && *mark == LABELLED) {
            append_label(walk, walk->offset);
            append(text, ":\n", 2);
        }
        append(text, "\t", 1);
        size_t start = text->size;
        if (!item.is_branch) append_loosely(text, drafts, item.text_size);
        else if (append_new_item(walk, &(Item){0}) < 0) return -1;
        append_loosely(text, spaces, Py_MAX(1, width - (Py_ssize_t)(text->size - start)));
        append(text, comment, comment_size);
        append_hex(text, walk->address + walk->offset, address_digits, UPPER);
        append(text, ":", 1);
        append_words(text, walk->code + walk->offset, item.size, walk->core->word_size);
        append(text, "\n", 1);
        if (text->size >= FLUSH_BYTES && flush(text, write) < 0) return -1;
    }
    return flush(text, write);
}

static PyObject *core_listing(Core *core, PyObject *args) {
    Py_buffer code;
    unsigned long long address;
    Py_ssize_t width;
    const char *comment, *label_prefix;
    int address_digits;
    PyObject *write;
    if (!PyArg_ParseTuple(args, "y*K(nsis)O", &code, &address, &width, &comment, &address_digits, &label_prefix, &write))
        return NULL;
    Walk walk = {.core = core, .code = code.buf, .size = code.len, .address = address, .label_prefix = label_prefix};
    int status = -1;
    if (!(walk.marks = PyMem_Calloc(code.len + 1, 1))) PyErr_NoMemory();
    else if (draft_items(&walk) == 0) {
        char *drafts = walk.text.data;
        walk.text = (Text){0};
        walk.offset = 0;
        status = write_lines(&walk, drafts, Py_MIN(width, LOOSE), comment, Py_MIN(Py_MAX(address_digits, 1), 16), write);
        PyMem_Free(drafts);
    }
    PyMem_Free(walk.marks);
    PyMem_Free(walk.text.data);
    PyBuffer_Release(&code);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

/* ---- The type and the module ---- */

static PyObject *core_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *root, *bundle;
    Core *core = (Core *)type->tp_alloc(type, 0);
    if (!core) return NULL;
    if (!PyArg_ParseTuple(args, "OOOOnnnO", &root, &core->descend, &core->show, &core->show_data, &core->unit,
                          &core->word_size, &core->longest, &bundle) ||
        !(core->kept = PySequence_List(args)) || map_grow(&core->steps) < 0 || map_grow(&core->texts) < 0 ||
        !(core->root = read_step(core, root)))
        return Py_DECREF(core), NULL;
    if (core->unit < 1 || core->word_size < 1 || core->longest < core->unit || core->longest > WORD_BYTES) {
        PyErr_SetString(PyExc_ValueError, "instruction sizes are out of range");
        return Py_DECREF(core), NULL;
    }
    if (bundle != Py_None && read_bundle(core, bundle, &core->bundle) < 0) return Py_DECREF(core), NULL;
    if (bundle == Py_None && core->unit == 4 && !(core->recents = PyMem_Calloc(1 << RECENT_BITS, sizeof(Recent))))
        return Py_DECREF(core), PyErr_NoMemory();
    return (PyObject *)core;
}

static void core_dealloc(Core *core) {
    map_release_objects(&core->texts);
    PyMem_Free(core->texts.entries);
    PyMem_Free(core->steps.entries);
    PyMem_Free(core->recents);
    Py_XDECREF(core->kept);
    Py_TYPE(core)->tp_free(core);
}

static PyMethodDef core_methods[] = {
    {"decode", (PyCFunction)core_decode, METH_VARARGS, "See Decoder.decode."},
    {"listing", (PyCFunction)core_listing, METH_VARARGS, "See Decoder.listing."},
    {0},
};

static PyTypeObject CoreType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "gpuisa.engine._core.Core",
    .tp_basicsize = sizeof(Core),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = core_new,
    .tp_dealloc = (destructor)core_dealloc,
    .tp_methods = core_methods,
};

static PyModuleDef core_module = {PyModuleDef_HEAD_INIT, .m_name = "gpuisa.engine._core", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void) {
    fill_digits(LOWER, "0123456789abcdef");
    fill_digits(UPPER, "0123456789ABCDEF");
    PyObject *module = PyModule_Create(&core_module);
    if (module && (PyModule_AddType(module, &CoreType) < 0 || PyModule_AddIntMacro(module, WORD_BYTES) < 0))
        Py_CLEAR(module);
    return module;
}
