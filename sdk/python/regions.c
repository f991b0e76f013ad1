/*
 * metrihost._regions: the region library's calls as Python functions.
 *
 * The module links to nothing of ours. It loads the library that the recorder names, which so is
 * of the recorder's version, and is the one that C code in the same process uses.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>
#include <metrihost/region.h>
#include <stdbool.h>

// clang-format off
#define LIBRARY_CALLS(ROW)                                                                         \
    ROW(begin_sized) ROW(end_sized) ROW(begin_phase) ROW(begin_iteration) ROW(count) ROW(gauge)    \
    ROW(set_int) ROW(set_double) ROW(set_string) ROW(unset) ROW(metadata) ROW(disable)             \
    ROW(enable) ROW(reset) ROW(is_active) ROW(current) ROW(query)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DECLARE_CALL(name) __typeof__(metrihost_##name) *name;
static struct {
    LIBRARY_CALLS(DECLARE_CALL)
} library;
static bool is_recorded; /* and only then is `library` filled in */

enum region_kind { KIND_REGION, KIND_PHASE, KIND_ITERATION };

/* It never changes, so threads and recursive calls can share one. */
struct python_region {
    PyObject base;
    PyObject *name;
    const char *text; /* the UTF-8 that `name` holds */
    size_t length;
    enum region_kind kind;
    int64_t iteration;
};

/* NULL with an exception. */
static const char *text_of(PyObject *name, size_t *length)
{
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "a name must be a str, not %s", Py_TYPE(name)->tp_name);
        return NULL;
    }
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    *length = (size_t)size;
    if (text && strlen(text) != *length) {
        PyErr_SetString(PyExc_ValueError, "a name cannot hold a null character");
        return NULL;
    }
    return text;
}

static PyObject *region_enter(PyObject *self, PyObject *unused)
{
    const struct python_region *region = (struct python_region *)self;
    if (!is_recorded)
        Py_RETURN_NONE;
    if (region->kind == KIND_REGION)
        library.begin_sized(region->text, region->length);
    else if (region->kind == KIND_PHASE)
        library.begin_phase(region->text);
    else
        library.begin_iteration(region->text, region->iteration);
    Py_RETURN_NONE;
}

static PyObject *region_exit(PyObject *self, PyObject *const *exception, Py_ssize_t count)
{
    const struct python_region *region = (struct python_region *)self;
    if (is_recorded)
        library.end_sized(region->text, region->length);
    Py_RETURN_NONE;
}

/* `region` is None for one that is named after the function. */
static PyObject *decorate(PyObject *region, PyObject *function)
{
    PyObject *module = PyImport_ImportModule("metrihost._decorators");
    if (!module)
        return NULL;
    PyObject *decorated = PyObject_CallMethod(module, "decorate", "OO", region, function);
    Py_DECREF(module);
    return decorated;
}

static PyObject *region_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *function;
    if (!PyArg_ParseTuple(arguments, "O:region", &function))
        return NULL;
    return decorate(self, function);
}

static void region_free(PyObject *self)
{
    Py_DECREF(((struct python_region *)self)->name);
    PyObject_Free(self);
}

/* Python passes each function the arguments that its METH_ flags ask for. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef region_methods[] = {
    {"__enter__", region_enter, METH_NOARGS},
    {"__exit__", AS_METHOD(region_exit), METH_FASTCALL},
    {0},
};

static PyTypeObject region_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "metrihost.Region",
    .tp_doc = "A context manager and a decorator, made by region, phase or iteration.",
    .tp_basicsize = sizeof(struct python_region),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = region_free,
    .tp_call = region_call,
    .tp_methods = region_methods,
};

static PyObject *region_new(PyObject *name, enum region_kind kind, int64_t iteration)
{
    size_t length;
    const char *text = text_of(name, &length);
    struct python_region *region = text ? PyObject_New(struct python_region, &region_type) : NULL;
    if (!region)
        return NULL;
    Py_INCREF(name);
    region->name = name;
    region->text = text;
    region->length = length;
    region->kind = kind;
    region->iteration = iteration;
    return &region->base;
}

static PyObject *call_region(PyObject *module, PyObject *name)
{
    if (!PyUnicode_Check(name) && PyCallable_Check(name))
        return decorate(Py_None, name);
    return region_new(name, KIND_REGION, 0);
}

static PyObject *call_phase(PyObject *module, PyObject *name)
{
    return region_new(name, KIND_PHASE, 0);
}

static PyObject *call_iteration(PyObject *module, PyObject *arguments)
{
    PyObject *name;
    long long number;
    if (!PyArg_ParseTuple(arguments, "UL:iteration", &name, &number))
        return NULL;
    return region_new(name, KIND_ITERATION, number);
}

static PyObject *pass_name(int (*call)(const char *, size_t), PyObject *name)
{
    size_t length;
    const char *text = text_of(name, &length);
    if (!text)
        return NULL;
    if (is_recorded)
        call(text, length);
    Py_RETURN_NONE;
}

static PyObject *call_begin(PyObject *module, PyObject *name)
{
    return pass_name(library.begin_sized, name);
}

static PyObject *call_end(PyObject *module, PyObject *name)
{
    return pass_name(library.end_sized, name);
}

static PyObject *call_count(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"name", "amount", "unit", NULL};
    const char *name, *unit = NULL;
    double amount = 1;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "s|dz:count", names, &name, &amount,
                                     &unit))
        return NULL;
    if (is_recorded)
        library.count(name, amount, unit);
    Py_RETURN_NONE;
}

static PyObject *call_gauge(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"name", "value", "unit", NULL};
    const char *name, *unit = NULL;
    double value;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sd|z:gauge", names, &name, &value,
                                     &unit))
        return NULL;
    if (is_recorded)
        library.gauge(name, value, unit);
    Py_RETURN_NONE;
}

static PyObject *call_attribute(PyObject *module, PyObject *arguments)
{
    const char *key, *text;
    PyObject *value;
    long long whole;
    double real;
    if (!PyArg_ParseTuple(arguments, "sO:attribute", &key, &value))
        return NULL;
    if (value == Py_None) {
        if (is_recorded)
            library.unset(key);
    } else if (PyUnicode_Check(value)) {
        if (PyArg_Parse(value, "s", &text) && is_recorded)
            library.set_string(key, text);
    } else if (PyIndex_Check(value)) {
        if (PyArg_Parse(value, "L", &whole) && is_recorded)
            library.set_int(key, whole);
    } else if (PyArg_Parse(value, "d", &real) && is_recorded) {
        library.set_double(key, real);
    }
    if (PyErr_Occurred())
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *call_metadata(PyObject *module, PyObject *arguments)
{
    const char *key, *text;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "sO:metadata", &key, &value) || !(value = PyObject_Str(value)))
        return NULL;
    bool is_text = PyArg_Parse(value, "s", &text);
    if (is_text && is_recorded)
        library.metadata(key, text);
    Py_DECREF(value);
    if (!is_text)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *pass_nothing(void (*call)(void))
{
    if (is_recorded)
        call();
    Py_RETURN_NONE;
}

static PyObject *call_disable(PyObject *module, PyObject *unused)
{
    return pass_nothing(library.disable);
}

static PyObject *call_enable(PyObject *module, PyObject *unused)
{
    return pass_nothing(library.enable);
}

static PyObject *call_reset(PyObject *module, PyObject *unused)
{
    return pass_nothing(library.reset);
}

static PyObject *call_is_active(PyObject *module, PyObject *unused)
{
    return PyBool_FromLong(is_recorded);
}

static PyObject *call_current(PyObject *module, PyObject *unused)
{
    const char *name = is_recorded ? library.current() : NULL;
    if (!name)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "replace");
}

static PyObject *call_query(PyObject *module, PyObject *name)
{
    const char *text = text_of(name, &(size_t){0});
    if (!text)
        return NULL;
    if (!is_recorded)
        Py_RETURN_NONE;
    uint64_t calls;
    double seconds;
    library.query(text, &calls, &seconds);
    return Py_BuildValue("Kd", (unsigned long long)calls, seconds);
}

/* A function's entry, with the signature that help() shows. */
// clang-format off
#define FUNCTION(name, flags, signature, text)                                                     \
    {#name, AS_METHOD(call_##name), flags, #name signature "\n--\n\n" text}
// clang-format on

static PyMethodDef functions[] = {
    FUNCTION(region, METH_O, "(name, /)", "A region: a context manager and a decorator."),
    FUNCTION(phase, METH_O, "(name, /)", "A region that is a stage of the program."),
    FUNCTION(iteration, METH_VARARGS, "(name, number, /)", "A region that is a pass of a loop."),
    FUNCTION(begin, METH_O, "(name, /)", "Begins a region where `with` does not fit."),
    FUNCTION(end, METH_O, "(name, /)", "Ends a region."),
    FUNCTION(count, METH_VARARGS | METH_KEYWORDS, "(name, amount=1, unit=None)",
             "Adds to a counter of the program's own."),
    FUNCTION(gauge, METH_VARARGS | METH_KEYWORDS, "(name, value, unit=None)",
             "Sets a level of the program's own."),
    FUNCTION(attribute, METH_VARARGS, "(key, value, /)",
             "Sets an attribute of this thread's later calls. None unsets it."),
    FUNCTION(metadata, METH_VARARGS, "(key, value, /)", "States a fact of the whole run."),
    FUNCTION(disable, METH_NOARGS, "()", "Leaves out the calls that any thread begins from now."),
    FUNCTION(enable, METH_NOARGS, "()", "Undoes disable."),
    FUNCTION(reset, METH_NOARGS, "()", "Drops this thread's calls so far, as after a warm-up."),
    FUNCTION(is_active, METH_NOARGS, "()", "Whether metrihost records this process's regions."),
    FUNCTION(current, METH_NOARGS, "()", "The name of this thread's innermost call, or None."),
    FUNCTION(query, METH_O, "(name, /)",
             "This thread's (calls, seconds) in a region. None without metrihost."),
    {0},
};

/* Returns why it failed, or NULL. */
static const char *load_library(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle)
        return dlerror();
#define FIND_CALL(name)                                                                            \
    if (!(library.name = dlsym(handle, "metrihost_" #name)))                                       \
        return dlerror();
    LIBRARY_CALLS(FIND_CALL)
    is_recorded = library.is_active();
    return NULL;
}

PyMODINIT_FUNC PyInit__regions(void);

PyMODINIT_FUNC PyInit__regions(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "metrihost._regions",
                                     .m_size = -1, .m_methods = functions};
    const char *path = secure_getenv("METRIHOST_LIBRARY");
    const char *failure = path ? load_library(path) : NULL;
    if (failure &&
        PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "metrihost records no regions: %s", failure) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &region_type) < 0)
        Py_CLEAR(module);
    return module;
}
