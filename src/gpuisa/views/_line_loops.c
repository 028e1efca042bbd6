/* Filling in a template for each instruction. line_loops.py is the reference for every result. */
#include "../code/_loops.h"

enum { TEXT, LIST, SET, ADDRESS, HEX };
enum { DESTINATION, HEX_DESTINATION }; /* the bytes that mark them */
enum { MOST_COLUMNS = 32, MOST_PARTS = 64, MOST_DIGITS = 24, ROWS_AHEAD = 4, FLUSH_BYTES = 1 << 16 };
enum { SHORT_TEXT = 32, HEAD_SIZE = sizeof(uint32_t), COLUMN_BITS = 8 }; /* see `packed` in line_loops.py */
static const char SEPARATOR[] = ", ";
enum { SEPARATOR_SIZE = sizeof SEPARATOR - 1 };

/* SHORT_TEXT bytes of it may be read, however short it is, as a copy of a fixed size needs no call. */
typedef struct {
    const char *text;
    Py_ssize_t size;
} Span;

typedef struct {
    Span before, if_empty;
    char short_before[SHORT_TEXT];
    int kind, fragment_count;
    Span fragments[MOST_PARTS]; /* those of the row at hand */
} TemplateColumn;

typedef struct {
    TemplateColumn columns[MOST_COLUMNS];
    Py_ssize_t column_count;
    Py_ssize_t fixed_size; /* the most that a line has besides its fragments and its bytes */
    Py_buffer code;
    unsigned long long address;
    Numbers offsets, ends;
    PyObject *destinations;
    PyObject *lines; /* bytes, so that they can be written without a copy */
    char *text;      /* theirs */
    Py_ssize_t size, capacity;
    Span *items; /* those of one set */
    Py_ssize_t most_items;
} Writer;

static int read_template(PyObject *template, Writer *writer) {
    writer->column_count = PyTuple_GET_SIZE(template);
    if (writer->column_count > MOST_COLUMNS) return fail("a template has too many columns");
    writer->fixed_size = MOST_DIGITS + SHORT_TEXT;
    for (Py_ssize_t i = 0; i < writer->column_count; i++) {
        TemplateColumn *column = &writer->columns[i];
        if (!PyArg_Parse(PyTuple_GET_ITEM(template, i), "(y#iy#)", &column->before.text, &column->before.size,
                         &column->kind, &column->if_empty.text, &column->if_empty.size))
            return -1;
        if (column->before.size <= SHORT_TEXT)
            column->before.text = memcpy(column->short_before, column->before.text, column->before.size);
        writer->fixed_size += column->before.size + column->if_empty.size + MOST_DIGITS;
    }
    return 0;
}

/* What is still to be read of a part. */
typedef struct {
    const char *at, *end;
} PartReader;

static inline int open_part(PyObject *part, PartReader *reader) {
    if (!PyBytes_CheckExact(part) || PyBytes_GET_SIZE(part) < SHORT_TEXT) return fail("a part is not packed");
    *reader = (PartReader){PyBytes_AS_STRING(part), PyBytes_AS_STRING(part) + PyBytes_GET_SIZE(part) - SHORT_TEXT};
    return 0;
}

/* Returns its column, or -1. */
static inline int next_fragment(PartReader *reader, Span *fragment) {
    uint32_t head;
    memcpy(&head, reader->at, HEAD_SIZE);
    *fragment = (Span){reader->at + HEAD_SIZE, head >> COLUMN_BITS};
    if (fragment->size > reader->end - fragment->text) return fail("a part is cut short");
    reader->at = fragment->text + fragment->size;
    return head & ((1 << COLUMN_BITS) - 1);
}

/* Sorts the fragments of a row into their columns. Returns their size at most, or -1. */
static Py_ssize_t read_row(Writer *writer, PyObject *row) {
    if (!PyTuple_Check(row)) return fail("a row is no tuple");
    Py_ssize_t size = 0, column_count = writer->column_count;
    for (Py_ssize_t place = 0; place < column_count; place++) writer->columns[place].fragment_count = 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(row); i++) {
        PartReader reader;
        if (open_part(PyTuple_GET_ITEM(row, i), &reader) < 0) return -1;
        size += reader.end - reader.at;
        while (reader.at < reader.end) {
            Span fragment;
            int place = next_fragment(&reader, &fragment);
            if (place < 0) return -1;
            if (place >= column_count) return fail("a part does not fit");
            TemplateColumn *column = &writer->columns[place];
            if (column->fragment_count == MOST_PARTS) return fail("a row is too long");
            column->fragments[column->fragment_count++] = fragment;
        }
    }
    return size;
}

static int make_room(Writer *writer, Py_ssize_t size) {
    if (writer->size + size <= writer->capacity) return 0;
    Py_ssize_t capacity = writer->size + size + FLUSH_BYTES + FLUSH_BYTES / 4;
    if (writer->lines) _PyBytes_Resize(&writer->lines, capacity);
    else writer->lines = PyBytes_FromStringAndSize(NULL, capacity);
    if (!writer->lines) return -1;
    writer->text = PyBytes_AS_STRING(writer->lines);
    writer->capacity = capacity;
    return 0;
}

static int make_room_for_items(Writer *writer, Py_ssize_t count) {
    if (count <= writer->most_items) return 0;
    PyMem_Free(writer->items);
    writer->most_items = 2 * count;
    return (writer->items = allocate(writer->most_items, sizeof(Span))) ? 0 : -1;
}

/* Each of these writes at `end`, where there is room, and returns the new end. */

static inline char *put(char *end, const char *data, Py_ssize_t size) {
    memcpy(end, data, size);
    return end + size;
}

static inline char *put_span(char *end, Span span) {
    memcpy(end, span.text, SHORT_TEXT);
    if (span.size > SHORT_TEXT) memcpy(end, span.text, span.size);
    return end + span.size;
}

static char *put_decimal(char *end, unsigned long long number) {
    char digits[MOST_DIGITS], *first = digits + MOST_DIGITS;
    do {
        *--first = '0' + number % 10;
        number /= 10;
    } while (number);
    return put(end, first, digits + MOST_DIGITS - first);
}

static char *put_hex(char *end, const uint8_t *data, Py_ssize_t size) {
    for (Py_ssize_t i = 0; i < size; i++) {
        *end++ = "0123456789abcdef"[data[i] >> 4];
        *end++ = "0123456789abcdef"[data[i] & 15];
    }
    return end;
}

static inline char *put_fragments(char *end, const TemplateColumn *column, Py_ssize_t skipped) {
    for (int i = 0; i < column->fragment_count; i++) {
        Span fragment = column->fragments[i];
        if (fragment.size <= skipped) continue;
        end = put_span(end, (Span){fragment.text + skipped, fragment.size - skipped});
        skipped = 0;
    }
    return end;
}

static inline const char *end_of_item(const char *item, const char *end) {
    while (item < end && !(item + 1 < end && item[0] == SEPARATOR[0] && item[1] == SEPARATOR[1])) item++;
    return item;
}

static inline int is_among(const Span *items, int count, Span item) {
    for (const Span *other = items; other < items + count; other++) {
        /* Names that differ mostly do so near their end. */
        if (other->size != item.size || (item.size > 1 && other->text[item.size - 2] != item.text[item.size - 2]))
            continue;
        if (!memcmp(other->text, item.text, item.size)) return 1;
    }
    return 0;
}

/* The items of all fragments, but none twice. `items` has room for them. */
static char *put_set(char *start, const TemplateColumn *column, Span *items) {
    char *end = start;
    int count = 0;
    for (int i = 0; i < column->fragment_count; i++) {
        const char *text = column->fragments[i].text, *limit = text + column->fragments[i].size;
        while (limit - text >= SEPARATOR_SIZE) {
            text += SEPARATOR_SIZE;
            Span item = {text, end_of_item(text, limit) - text};
            text += item.size;
            if (is_among(items, count, item)) continue;
            if (count) end = put(end, SEPARATOR, SEPARATOR_SIZE);
            end = put_span(end, item);
            items[count++] = item;
        }
    }
    return end;
}

static char *put_column(const Writer *writer, const TemplateColumn *column, char *start, Py_ssize_t index) {
    Py_ssize_t offset = writer->offsets.at[index];
    switch (column->kind) {
    case ADDRESS:
        return put_decimal(start, writer->address + offset);
    case HEX:
        return put_hex(start, (const uint8_t *)writer->code.buf + offset, writer->ends.at[index] - offset);
    case LIST:
        return put_fragments(start, column, SEPARATOR_SIZE);
    case SET:
        return put_set(start, column, writer->items);
    default:
        return put_fragments(start, column, 0);
    }
}

/* Puts a number in place of each such mark in the last line, which begins at `start`. */
static int fill_marks(Writer *writer, Py_ssize_t start, char mark, PyObject *number, int base) {
    const char *found = memchr(writer->text + start, mark, writer->size - start);
    if (!found) return 0;
    PyObject *spelled = PyNumber_ToBase(number, base);
    Py_ssize_t size;
    const char *digits = spelled ? PyUnicode_AsUTF8AndSize(spelled, &size) : NULL;
    int status = digits ? 0 : -1;
    while (found && status == 0) {
        Py_ssize_t place = found - writer->text;
        if ((status = make_room(writer, size)) < 0) break;
        memmove(writer->text + place + size, writer->text + place + 1, writer->size - place - 1);
        memcpy(writer->text + place, digits, size);
        writer->size += size - 1;
        found = memchr(writer->text + place, mark, writer->size - place);
    }
    Py_XDECREF(spelled);
    return status;
}

static int fill_destination(Writer *writer, Py_ssize_t index, Py_ssize_t start) {
    PyObject *key = PyLong_FromSsize_t(index);
    PyObject *all = key ? PyObject_GetItem(writer->destinations, key) : NULL;
    PyObject *first = all ? PySequence_GetItem(all, 0) : NULL;
    int status = first ? fill_marks(writer, start, DESTINATION, first, 10) : -1;
    if (status == 0) status = fill_marks(writer, start, HEX_DESTINATION, first, 16);
    Py_XDECREF(key);
    Py_XDECREF(all);
    Py_XDECREF(first);
    return status;
}

static int add_line(Writer *writer, PyObject *row, Py_ssize_t index) {
    Py_ssize_t offset = writer->offsets.at[index], code_end = writer->ends.at[index], size = read_row(writer, row);
    if (size < 0) return -1;
    if (offset > code_end || code_end > writer->code.len) return fail("an instruction lies outside the code");
    if (make_room(writer, size + writer->fixed_size + 2 * (code_end - offset) * writer->column_count) < 0) return -1;
    if (make_room_for_items(writer, size / SEPARATOR_SIZE) < 0) return -1;
    char *line = writer->text + writer->size, *end = line;
    for (Py_ssize_t place = 0; place < writer->column_count; place++) {
        const TemplateColumn *column = &writer->columns[place];
        char *start = put_span(end, column->before);
        end = put_column(writer, column, start, index);
        if (end == start && column->if_empty.size) end = put(start, column->if_empty.text, column->if_empty.size);
    }
    writer->size = end - writer->text;
    return memchr(line, DESTINATION, end - line) ? fill_destination(writer, index, line - writer->text) : 0;
}

static int flush(Writer *writer, PyObject *write) {
    if (_PyBytes_Resize(&writer->lines, writer->size) < 0) return -1;
    PyObject *result = PyObject_CallOneArg(write, writer->lines);
    Py_CLEAR(writer->lines);
    writer->size = writer->capacity = 0;
    Py_XDECREF(result);
    return result ? PyErr_CheckSignals() : -1;
}

static int add_lines(Writer *writer, PyObject *rows, PyObject *write) {
    Py_ssize_t count = PyTuple_GET_SIZE(rows);
    if (writer->offsets.count != count || writer->ends.count != count) return fail("a row has no place");
    for (Py_ssize_t index = 0; index < count; index++) {
#ifdef __GNUC__
        __builtin_prefetch(PyTuple_GET_ITEM(rows, Py_MIN(index + ROWS_AHEAD, count - 1)));
#endif
        if (add_line(writer, PyTuple_GET_ITEM(rows, index), index) < 0) return -1;
        if ((writer->size >= FLUSH_BYTES || index == count - 1) && flush(writer, write) < 0) return -1;
    }
    return 0;
}

static PyObject *write_lines(PyObject *Py_UNUSED(module), PyObject *args) {
    Writer writer = {0};
    PyObject *template, *listed_rows, *write;
    if (!PyArg_ParseTuple(args, "O!O(y*KO&O&)OO", &PyTuple_Type, &template, &listed_rows, &writer.code, &writer.address,
                          to_numbers, &writer.offsets, to_numbers, &writer.ends, &writer.destinations, &write))
        return NULL;
    PyObject *rows = PySequence_Tuple(listed_rows); /* which `write` cannot change */
    int status = rows && read_template(template, &writer) == 0 ? add_lines(&writer, rows, write) : -1;
    Py_XDECREF(rows);
    Py_XDECREF(writer.lines);
    PyMem_Free(writer.items);
    PyBuffer_Release(&writer.code);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static int append_fragment(Buffer *part, Py_ssize_t place, PyObject *fragment) {
    char *text;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(fragment, &text, &size) < 0) return -1;
    if (place >= MOST_COLUMNS || size >> (32 - COLUMN_BITS)) return fail("a fragment is out of range");
    uint32_t head = (uint32_t)(size << COLUMN_BITS | place);
    if (!size) return 0;
    return append_bytes(part, (const char *)&head, HEAD_SIZE) < 0 ? -1 : append_bytes(part, text, size);
}

static PyObject *packed(PyObject *Py_UNUSED(module), PyObject *fragments) {
    static const char slack[SHORT_TEXT];
    if (!PyTuple_Check(fragments)) return fail("the fragments are no tuple"), NULL;
    Buffer part = {0};
    int status = 0;
    for (Py_ssize_t place = 0; status == 0 && place < PyTuple_GET_SIZE(fragments); place++)
        status = append_fragment(&part, place, PyTuple_GET_ITEM(fragments, place));
    if (status == 0) status = append_bytes(&part, slack, SHORT_TEXT);
    PyObject *result = status < 0 ? NULL : PyBytes_FromStringAndSize(part.data, part.size);
    PyMem_Free(part.data);
    return result;
}

static PyObject *column_text(PyObject *row, Py_ssize_t place, Buffer *text) {
    if (!PyTuple_Check(row)) return fail("a row is no tuple"), NULL;
    text->size = 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(row); i++) {
        PartReader reader;
        if (open_part(PyTuple_GET_ITEM(row, i), &reader) < 0) return NULL;
        while (reader.at < reader.end) {
            Span fragment;
            int own_place = next_fragment(&reader, &fragment);
            if (own_place < 0 || (own_place == place && append_bytes(text, fragment.text, fragment.size) < 0))
                return NULL;
        }
    }
    return PyUnicode_FromStringAndSize(text->data, text->size);
}

static PyObject *column_texts(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *rows;
    Py_ssize_t place;
    if (!PyArg_ParseTuple(args, "O!n", &PyList_Type, &rows, &place)) return NULL;
    Buffer text = {0};
    PyObject *result = PyList_New(0);
    for (Py_ssize_t i = 0; result && i < PyList_GET_SIZE(rows); i++)
        if (append_new(result, column_text(PyList_GET_ITEM(rows, i), place, &text)) < 0) Py_CLEAR(result);
    PyMem_Free(text.data);
    return result;
}

static PyMethodDef functions[] = {
    {"write_lines", write_lines, METH_VARARGS},
    {"packed", packed, METH_O},
    {"column_texts", column_texts, METH_VARARGS},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpuisa.views._line_loops", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__line_loops(void) { return PyModule_Create(&definition); }
