/* The loops behind columns.py. They know no instruction set: Python answers for each aspect of a word, once for each
 * value of its bits, and the answers are combined here. column_loops.py is the reference for every result. */
#include "_loops.h"

enum { WORD_LIMBS = KEY_LIMBS - 1, WORD_BYTES = WORD_LIMBS * sizeof(Limb), MOST_FLAGS = 32 };

/* ---- Making the table of words ---- */

static PyObject *in_order(PyObject *Py_UNUSED(module), PyObject *args) {
    int count;
    if (!PyArg_ParseTuple(args, "i", &count)) return NULL;
    PyObject *result = new_bytes(count * (Py_ssize_t)sizeof(uint32_t));
    for (int i = 0; result && i < count; i++) ((uint32_t *)PyBytes_AS_STRING(result))[i] = i;
    return result;
}

static PyObject *picked(PyObject *Py_UNUSED(module), PyObject *args) {
    Numbers numbers, places;
    if (!PyArg_ParseTuple(args, "O&O&", to_numbers, &numbers, to_numbers, &places)) return NULL;
    if (check_below(&places, numbers.count) < 0) return NULL;
    PyObject *result = new_bytes(places.count * sizeof(uint32_t));
    if (!result) return NULL;
    uint32_t *chosen = (uint32_t *)PyBytes_AS_STRING(result);
    for (Py_ssize_t i = 0; i < places.count; i++) chosen[i] = numbers.at[places.at[i]];
    return result;
}

static PyObject *picked_words(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *words;
    Numbers places;
    if (!PyArg_ParseTuple(args, "SO&", &words, to_numbers, &places)) return NULL;
    if (check_below(&places, PyBytes_GET_SIZE(words) / WORD_BYTES) < 0) return NULL;
    PyObject *result = new_bytes(places.count * WORD_BYTES);
    for (Py_ssize_t i = 0; result && i < places.count; i++) {
        const char *word = PyBytes_AS_STRING(words) + (Py_ssize_t)places.at[i] * WORD_BYTES;
        memcpy(PyBytes_AS_STRING(result) + i * WORD_BYTES, word, WORD_BYTES);
    }
    return result;
}

static PyObject *packed_words(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer code;
    Numbers offsets, items;
    if (!PyArg_ParseTuple(args, "y*O&O&", &code, to_numbers, &offsets, to_numbers, &items)) return NULL;
    PyObject *result = check_below(&items, offsets.count - 1) < 0 ? NULL : new_bytes(items.count * WORD_BYTES);
    for (Py_ssize_t i = 0; result && i < items.count; i++) {
        Py_ssize_t start = offsets.at[items.at[i]], end = offsets.at[items.at[i] + 1];
        if (start > end || end > code.len || end - start > WORD_BYTES) {
            fail("an item lies outside the code");
            Py_CLEAR(result);
        } else {
            memcpy(PyBytes_AS_STRING(result) + i * WORD_BYTES, (const char *)code.buf + start, end - start);
        }
    }
    PyBuffer_Release(&code);
    return result;
}

/* ---- Asking about words ---- */

typedef struct {
    PyObject *plans, *words;
    Numbers forms, contexts;
} Question;

static int check_plan(PyObject *plan) {
    if (!PyTuple_Check(plan)) return fail("a plan is no tuple");
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(plan); i++) {
        PyObject *aspect = PyTuple_GET_ITEM(plan, i);
        if (!PyTuple_Check(aspect) || PyTuple_GET_SIZE(aspect) != 2) return fail("an aspect is no pair");
        PyObject *bits = PyTuple_GET_ITEM(aspect, 0);
        if (!PyBytes_Check(bits) || PyBytes_GET_SIZE(bits) != WORD_BYTES) return fail("expected a packed word");
    }
    return 0;
}

/* `bits` is an argument that only some have. */
static int read_question(PyObject *args, Question *question, Py_ssize_t *bits) {
    if (!PyArg_ParseTuple(args, bits ? "O!O&SO&n" : "O!O&SO&", &PyList_Type, &question->plans, to_numbers,
                          &question->forms, &question->words, to_numbers, &question->contexts, bits))
        return -1;
    Py_ssize_t count = question->forms.count;
    if (PyBytes_GET_SIZE(question->words) != count * WORD_BYTES) return fail("there is not a word for each form");
    if (question->contexts.count && question->contexts.count != count) return fail("a word has no context");
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(question->plans); i++)
        if (check_plan(PyList_GET_ITEM(question->plans, i)) < 0) return -1;
    return check_below(&question->forms, PyList_GET_SIZE(question->plans));
}

static inline PyObject *plan_of(const Question *question, Py_ssize_t number) {
    return PyList_GET_ITEM(question->plans, question->forms.at[number]);
}

static inline const Limb *word_of(const Question *question, Py_ssize_t number) {
    return (const Limb *)PyBytes_AS_STRING(question->words) + number * WORD_LIMBS;
}

/* The aspect's function, the bits that it looks at, and the context. */
static inline Key key_of(const Question *question, Py_ssize_t number, PyObject *aspect) {
    const Limb *bits = (const Limb *)PyBytes_AS_STRING(PyTuple_GET_ITEM(aspect, 0)), *word = word_of(question, number);
    Key key = {PyTuple_GET_ITEM(aspect, 1), {0}};
    for (int i = 0; i < WORD_LIMBS; i++) key.limb[i] = word[i] & bits[i];
    key.limb[WORD_LIMBS] = question->contexts.count ? question->contexts.at[number] : 0;
    return key;
}

static PyObject *ask_python(const Question *question, Py_ssize_t number, const Key *key) {
    PyObject *word = from_row(word_of(question, number), WORD_LIMBS);
    return word ? PyObject_CallFunction(key->owner, "NK", word, (unsigned long long)key->limb[WORD_LIMBS]) : NULL;
}

static Memo answers;

/* Borrowed until the next call into Python. */
static inline PyObject *answer(const Question *question, Py_ssize_t number, PyObject *aspect) {
    Key key = key_of(question, number, aspect);
    PyObject *known = memo_get(&answers, &key);
    return known ? known : memo_put(&answers, &key, ask_python(question, number, &key));
}

static inline int is_constant(const Question *question, PyObject *plan) {
    if (!PyTuple_GET_SIZE(plan)) return 1;
    const Limb *bits = (const Limb *)PyBytes_AS_STRING(PyTuple_GET_ITEM(PyTuple_GET_ITEM(plan, 0), 0));
    return !question->contexts.count && !meet(bits, bits, WORD_LIMBS);
}

static PyObject *values(PyObject *Py_UNUSED(module), PyObject *args) {
    Question question;
    if (read_question(args, &question, NULL) < 0) return NULL;
    /* For each form whose words all have one answer, that. The result keeps it alive. */
    PyObject **by_form = allocate(PyList_GET_SIZE(question.plans), sizeof(PyObject *));
    PyObject *result = by_form ? PyList_New(question.forms.count) : NULL;
    for (Py_ssize_t number = 0; result && number < question.forms.count; number++) {
        PyObject *value = by_form[question.forms.at[number]];
        if (!value) {
            PyObject *plan = plan_of(&question, number);
            value = PyTuple_GET_SIZE(plan) ? answer(&question, number, PyTuple_GET_ITEM(plan, 0)) : Py_None;
            if (is_constant(&question, plan)) by_form[question.forms.at[number]] = value;
        }
        if (value) PyList_SET_ITEM(result, number, Py_NewRef(value));
        else Py_CLEAR(result);
    }
    PyMem_Free(by_form);
    return result;
}

static PyObject *all_answers(const Question *question, Py_ssize_t number) {
    PyObject *plan = plan_of(question, number), *result = PyTuple_New(PyTuple_GET_SIZE(plan));
    for (Py_ssize_t i = 0; result && i < PyTuple_GET_SIZE(plan); i++) {
        PyObject *value = answer(question, number, PyTuple_GET_ITEM(plan, i));
        if (value) PyTuple_SET_ITEM(result, i, Py_NewRef(value));
        else Py_CLEAR(result);
    }
    return result;
}

static PyObject *gathered(PyObject *Py_UNUSED(module), PyObject *args) {
    Question question;
    if (read_question(args, &question, NULL) < 0) return NULL;
    PyObject *result = PyList_New(question.forms.count);
    for (Py_ssize_t number = 0; result && number < question.forms.count; number++) {
        PyObject *own = all_answers(&question, number);
        if (own) PyList_SET_ITEM(result, number, own);
        else Py_CLEAR(result);
    }
    return result;
}

static PyObject *joined_text(const Question *question, Py_ssize_t number, Buffer *text) {
    PyObject *plan = plan_of(question, number);
    text->size = 0;
    for (Py_ssize_t i = 0, size; i < PyTuple_GET_SIZE(plan); i++) {
        PyObject *string = answer(question, number, PyTuple_GET_ITEM(plan, i));
        const char *data = string ? PyUnicode_AsUTF8AndSize(string, &size) : NULL;
        if (!data || append_bytes(text, data, size) < 0) return NULL;
    }
    return PyUnicode_FromStringAndSize(text->data, text->size);
}

static PyObject *joined(PyObject *Py_UNUSED(module), PyObject *args) {
    Question question;
    if (read_question(args, &question, NULL) < 0) return NULL;
    Buffer text = {0};
    PyObject *result = PyList_New(question.forms.count);
    for (Py_ssize_t number = 0; result && number < question.forms.count; number++) {
        PyObject *string = joined_text(&question, number, &text);
        if (string) PyList_SET_ITEM(result, number, string);
        else Py_CLEAR(result);
    }
    PyMem_Free(text.data);
    return result;
}

/* An operand's registers lie in one or two limbs, so its pair of masks is kept as the limbs that are not zero. */
typedef struct {
    Limb limb;
    uint32_t word; /* set only in the copy that is made for one */
    uint16_t place, side;
} Piece;

static Memo pieces;

static int append_pieces(Buffer *buffer, PyObject *mask, uint16_t side) {
    static PyObject *name;
    PyObject *length = interned(&name, "bit_length") ? PyObject_CallMethodNoArgs(mask, name) : NULL;
    Py_ssize_t bits = length ? PyLong_AsSsize_t(length) : -1, width = limbs_for(bits);
    Py_XDECREF(length);
    if (bits <= 0) return (int)bits;
    if (width > UINT16_MAX) return fail("a mask is too wide");
    Limb *row = allocate(width, sizeof(Limb));
    int status = row ? to_row(mask, row, width) : -1;
    for (uint16_t place = 0; status == 0 && place < width; place++)
        if (row[place])
            status = append_bytes(buffer, (const char *)&(Piece){row[place], 0, place, side}, sizeof(Piece));
    PyMem_Free(row);
    return status;
}

/* As bytes. Takes over the reference to the pair, which may be null after a failure. */
static PyObject *pieces_of(PyObject *pair) {
    PyObject *first, *second, *result = NULL;
    Buffer buffer = {0};
    if (pair && PyArg_Parse(pair, "(OO)", &first, &second) && append_pieces(&buffer, first, 0) == 0 &&
        append_pieces(&buffer, second, 1) == 0)
        result = PyBytes_FromStringAndSize(buffer.data, buffer.size);
    PyMem_Free(buffer.data);
    Py_XDECREF(pair);
    return result;
}

static inline int gather_pieces(const Question *question, Py_ssize_t number, PyObject *aspect, Buffer *all) {
    Key key = key_of(question, number, aspect);
    PyObject *known = memo_get(&pieces, &key);
    if (!known && !(known = memo_put(&pieces, &key, pieces_of(ask_python(question, number, &key))))) return -1;
    const Piece *own = (const Piece *)PyBytes_AS_STRING(known);
    for (const Piece *end = own + PyBytes_GET_SIZE(known) / sizeof(Piece); own < end; own++) {
        Piece piece = {own->limb, (uint32_t)number, own->place, own->side};
        if (append_bytes(all, (const char *)&piece, sizeof(Piece)) < 0) return -1;
    }
    return 0;
}

static PyObject *rows_of(const Piece *all, Py_ssize_t count, Py_ssize_t row_count, Py_ssize_t width) {
    for (Py_ssize_t i = 0; i < count; i++) width = Py_MAX(width, all[i].place + 1);
    Py_ssize_t row_size = width * sizeof(Limb);
    PyObject *first = new_bytes(row_count * row_size), *second = first ? new_bytes(row_count * row_size) : NULL;
    if (!second) {
        Py_XDECREF(first);
        return NULL;
    }
    Limb *const sides[2] = {(Limb *)PyBytes_AS_STRING(first), (Limb *)PyBytes_AS_STRING(second)};
    for (Py_ssize_t i = 0; i < count; i++) sides[all[i].side][all[i].word * width + all[i].place] |= all[i].limb;
    return Py_BuildValue("NNn", first, second, row_size);
}

static PyObject *united(PyObject *Py_UNUSED(module), PyObject *args) {
    Question question;
    Py_ssize_t bits;
    if (read_question(args, &question, &bits) < 0) return NULL;
    Buffer all = {0};
    int status = 0;
    for (Py_ssize_t number = 0; status == 0 && number < question.forms.count; number++) {
        PyObject *plan = plan_of(&question, number);
        for (Py_ssize_t i = 0; status == 0 && i < PyTuple_GET_SIZE(plan); i++)
            status = gather_pieces(&question, number, PyTuple_GET_ITEM(plan, i), &all);
    }
    Py_ssize_t count = all.size / sizeof(Piece), least_width = limbs_for(Py_MAX(bits, 1));
    PyObject *result = status < 0 ? NULL : rows_of((const Piece *)all.data, count, question.forms.count, least_width);
    PyMem_Free(all.data);
    return result;
}

/* ---- Keeping a value for each word ---- */

static Memo kept;

static inline int check_single_aspects(const Question *question) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(question->plans); i++)
        if (PyTuple_GET_SIZE(PyList_GET_ITEM(question->plans, i)) != 1) return fail("a plan has not one aspect");
    return 0;
}

static inline Key key_of_word(const Question *question, Py_ssize_t number) {
    return key_of(question, number, PyTuple_GET_ITEM(plan_of(question, number), 0));
}

static PyObject *recalled(PyObject *Py_UNUSED(module), PyObject *args) {
    Question question;
    if (read_question(args, &question, NULL) < 0 || check_single_aspects(&question) < 0) return NULL;
    PyObject *result = PyList_New(question.forms.count);
    Buffer missing = {0};
    for (uint32_t number = 0; result && number < question.forms.count; number++) {
        Key key = key_of_word(&question, number);
        PyObject *value = memo_get(&kept, &key);
        PyList_SET_ITEM(result, number, Py_NewRef(value ? value : Py_None));
        if (!value && append_bytes(&missing, (const char *)&number, sizeof number) < 0) Py_CLEAR(result);
    }
    PyObject *both = result ? Py_BuildValue("NN", result, PyBytes_FromStringAndSize(missing.data, missing.size)) : NULL;
    PyMem_Free(missing.data);
    return both;
}

static PyObject *keep(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *asked, *values;
    Question question;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &asked, &PyList_Type, &values)) return NULL;
    if (read_question(asked, &question, NULL) < 0 || check_single_aspects(&question) < 0) return NULL;
    if (PyList_GET_SIZE(values) != question.forms.count) return fail("there is not a value for each word"), NULL;
    for (Py_ssize_t number = 0; number < question.forms.count; number++) {
        Key key = key_of_word(&question, number);
        if (!memo_put(&kept, &key, Py_NewRef(PyList_GET_ITEM(values, number)))) return NULL;
    }
    Py_RETURN_NONE;
}

/* ---- Comparing words with what lines gave ---- */

enum { ENCODED_DATA, ENCODED_FORM, ENCODED_GUESSED = 3 }; /* see `Encoded` in fit.py */

static int is_exact(PyObject *encoded, PyObject *form, const char *word) {
    if (!PyTuple_Check(encoded) || PyTuple_GET_SIZE(encoded) <= ENCODED_GUESSED) return 0;
    PyObject *data = PyTuple_GET_ITEM(encoded, ENCODED_DATA), *guessed = PyTuple_GET_ITEM(encoded, ENCODED_GUESSED);
    if (!PyBytes_Check(data) || PyBytes_GET_SIZE(data) > WORD_BYTES || !PyLong_CheckExact(guessed)) return 0;
    char padded[WORD_BYTES] = {0};
    memcpy(padded, PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data));
    return PyTuple_GET_ITEM(encoded, ENCODED_FORM) == form && !memcmp(padded, word, WORD_BYTES) && PyObject_Not(guessed);
}

static PyObject *inexact(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *encodings, *forms, *words;
    Numbers numbers;
    if (!PyArg_ParseTuple(args, "O!O!O&S", &PyList_Type, &encodings, &PyList_Type, &forms, to_numbers, &numbers, &words))
        return NULL;
    if (PyList_GET_SIZE(encodings) != numbers.count || PyBytes_GET_SIZE(words) != numbers.count * WORD_BYTES)
        return fail("the columns do not belong together"), NULL;
    int status = check_below(&numbers, PyList_GET_SIZE(forms));
    Buffer places = {0};
    for (uint32_t place = 0; status == 0 && place < numbers.count; place++) {
        const char *word = PyBytes_AS_STRING(words) + (Py_ssize_t)place * WORD_BYTES;
        if (!is_exact(PyList_GET_ITEM(encodings, place), PyList_GET_ITEM(forms, numbers.at[place]), word))
            status = append_bytes(&places, (const char *)&place, sizeof place);
    }
    PyObject *result = status < 0 ? NULL : PyBytes_FromStringAndSize(places.data, places.size);
    PyMem_Free(places.data);
    return result;
}

/* ---- Reading columns ---- */

static PyObject *found(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    if (!PyArg_ParseTuple(args, "O&", to_column, &column)) return NULL;
    PyObject *result = PyDict_New();
    for (Py_ssize_t index = 0; result && index < column.numbers.count; index++) {
        PyObject *value = value_at(&column, index);
        if (value == Py_None) continue;
        PyObject *key = PyLong_FromSsize_t(index);
        if (!key || PyDict_SetItem(result, key, value) < 0) Py_CLEAR(result);
        Py_XDECREF(key);
    }
    return result;
}

static PyObject *destination(PyObject *pair, PyObject *address, uint32_t end) {
    PyObject *distance = PyTuple_GetItem(pair, 0), *is_relative = distance ? PyTuple_GetItem(pair, 1) : NULL;
    if (!is_relative) return NULL;
    if (is_relative != Py_True) return Py_NewRef(distance);
    PyObject *offset = PyLong_FromUnsignedLong(end), *origin = offset ? PyNumber_Add(address, offset) : NULL;
    PyObject *result = origin ? PyNumber_Add(origin, distance) : NULL;
    Py_XDECREF(offset);
    Py_XDECREF(origin);
    return result;
}

static int add_destinations(PyObject *all, Py_ssize_t index, PyObject *distances, PyObject *address, uint32_t end) {
    PyObject *key = PyLong_FromSsize_t(index), *own = key ? PyList_New(0) : NULL;
    Py_ssize_t count = own ? PyTuple_Size(distances) : -1;
    int status = count < 0 ? -1 : PyDict_SetItem(all, key, own);
    for (Py_ssize_t i = 0; status == 0 && i < count; i++)
        status = append_new(own, destination(PyTuple_GET_ITEM(distances, i), address, end));
    Py_XDECREF(key);
    Py_XDECREF(own);
    return status;
}

static PyObject *destinations(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    Numbers ends;
    PyObject *address;
    if (!PyArg_ParseTuple(args, "O&O&O!", to_column, &column, to_numbers, &ends, &PyLong_Type, &address)) return NULL;
    if (ends.count != column.numbers.count) return fail("the columns do not belong together"), NULL;
    PyObject *result = PyDict_New();
    for (Py_ssize_t index = 0; result && index < ends.count; index++) {
        PyObject *distances = value_at(&column, index);
        if (distances != Py_None && add_destinations(result, index, distances, address, ends.at[index]) < 0)
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *spread(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    if (!PyArg_ParseTuple(args, "O&", to_column, &column)) return NULL;
    PyObject *result = PyList_New(column.numbers.count);
    for (Py_ssize_t index = 0; result && index < column.numbers.count; index++)
        PyList_SET_ITEM(result, index, Py_NewRef(value_at(&column, index)));
    return result;
}

/* ---- Reading masks ---- */

static PyObject *union_of(PyObject *Py_UNUSED(module), PyObject *args) {
    Masks masks;
    if (!PyArg_ParseTuple(args, "O&", to_masks, &masks)) return NULL;
    Limb *all = allocate(masks.width, sizeof(Limb));
    if (!all) return NULL;
    for (Py_ssize_t row = 0; row < masks.row_count; row++) unite(all, masks.rows + row * masks.width, masks.width);
    PyObject *result = from_row(all, masks.width);
    PyMem_Free(all);
    return result;
}

/* A mask to test rows with. Its limbs are zero, except from `low` up to `high`. */
typedef struct {
    Limb *limbs;
    Py_ssize_t low, high;
} Test;

/* The caller frees the limbs, also after a failure. */
static int read_test(PyObject *mask, Py_ssize_t width, Test *test) {
    *test = (Test){allocate(width, sizeof(Limb)), 0, width};
    if (!test->limbs || to_row(mask, test->limbs, width) < 0) return -1;
    while (test->low < test->high && !test->limbs[test->low]) test->low++;
    while (test->low < test->high && !test->limbs[test->high - 1]) test->high--;
    return 0;
}

static inline int meets(const Limb *row, const Test *test) {
    return meet(row + test->low, test->limbs + test->low, test->high - test->low);
}

static PyObject *meeting(PyObject *Py_UNUSED(module), PyObject *args) {
    Masks masks;
    PyObject *wanted;
    Test test;
    if (!PyArg_ParseTuple(args, "O&O", to_masks, &masks, &wanted)) return NULL;
    PyObject *result = read_test(wanted, masks.width, &test) < 0 ? NULL : PyList_New(0);
    for (Py_ssize_t index = 0; result && index < masks.numbers.count; index++)
        if (meets(row_at(&masks, index), &test) && append_new(result, PyLong_FromSsize_t(index)) < 0) Py_CLEAR(result);
    PyMem_Free(test.limbs);
    return result;
}

static PyObject *flags(PyObject *Py_UNUSED(module), PyObject *args) {
    Masks masks;
    PyObject *tests;
    if (!PyArg_ParseTuple(args, "O&O!", to_masks, &masks, &PyList_Type, &tests)) return NULL;
    if (PyList_GET_SIZE(tests) > MOST_FLAGS) return fail("there are too many tests"), NULL;
    PyObject *result = new_bytes(masks.row_count * sizeof(uint32_t));
    for (Py_ssize_t bit = 0; result && bit < PyList_GET_SIZE(tests); bit++) {
        Test test;
        uint32_t *met = (uint32_t *)PyBytes_AS_STRING(result);
        if (read_test(PyList_GET_ITEM(tests, bit), masks.width, &test) < 0) Py_CLEAR(result);
        for (Py_ssize_t row = 0; result && row < masks.row_count; row++)
            met[row] |= (uint32_t)meets(masks.rows + row * masks.width, &test) << bit;
        PyMem_Free(test.limbs);
    }
    return result;
}

/* A register has two bits, and counts if either is set. */
static inline uint32_t registers_in(Limb limb) {
    limb = (limb | limb >> 1) & 0x5555555555555555u;
    limb = (limb + (limb >> 2)) & 0x3333333333333333u;
    limb = (limb + (limb >> 4)) & 0x0F0F0F0F0F0F0F0Fu;
    return limb * 0x0101010101010101u >> 56;
}

static PyObject *counts(PyObject *Py_UNUSED(module), PyObject *args) {
    Masks masks;
    PyObject *bank;
    Test test;
    if (!PyArg_ParseTuple(args, "O&O", to_masks, &masks, &bank)) return NULL;
    PyObject *result =
        read_test(bank, masks.width, &test) < 0 ? NULL : new_bytes(masks.numbers.count * sizeof(uint32_t));
    for (Py_ssize_t k = test.low; result && k < test.high; k++) {
        uint32_t *totals = (uint32_t *)PyBytes_AS_STRING(result), count = 0;
        Limb wanted = test.limbs[k], last = 0; /* most limbs are as in the row before */
        for (Py_ssize_t index = 0; index < masks.numbers.count; index++) {
            Limb limb = row_at(&masks, index)[k] & wanted;
            if (limb != last) count = registers_in(last = limb);
            totals[index] += count;
        }
    }
    PyMem_Free(test.limbs);
    return result;
}

static PyMethodDef functions[] = {
    {"in_order", in_order, METH_VARARGS},
    {"picked", picked, METH_VARARGS},
    {"picked_words", picked_words, METH_VARARGS},
    {"packed_words", packed_words, METH_VARARGS},
    {"values", values, METH_VARARGS},
    {"gathered", gathered, METH_VARARGS},
    {"joined", joined, METH_VARARGS},
    {"united", united, METH_VARARGS},
    {"recalled", recalled, METH_VARARGS},
    {"keep", keep, METH_VARARGS},
    {"inexact", inexact, METH_VARARGS},
    {"found", found, METH_VARARGS},
    {"destinations", destinations, METH_VARARGS},
    {"spread", spread, METH_VARARGS},
    {"union", union_of, METH_VARARGS},
    {"meeting", meeting, METH_VARARGS},
    {"flags", flags, METH_VARARGS},
    {"counts", counts, METH_VARARGS},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpuisa.code._column_loops", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__column_loops(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntMacro(module, WORD_BYTES) < 0) Py_CLEAR(module);
    return module;
}
