// Compiles HLSL with Microsoft's FXC or DXC, using the options that wgpu uses.
// Usage: hlsl.exe fxc|dxc MODULE.ENTRY.hlsl...
// Prints each file's CPU seconds and name. DXC's disassembly goes to MODULE.ENTRY.hlsl.listing.

#define COBJMACROS
#include <d3dcompiler.h>
#include <stdio.h>
#include <windows.h>

// mingw has no dxcapi.h, so here is as much of it as is needed.
static const GUID DXC_COMPILER = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID DXC_COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID DXC_RESULT = {0xcedb484a, 0xd4e9, 0x445a, {0xb9, 0x91, 0xca, 0x21, 0xca, 0x15, 0x7d, 0xc2}};

typedef struct {
    const void *bytes;
    SIZE_T size;
    UINT encoding;
} Buffer;

typedef struct ResultMethods *Result;
struct ResultMethods {
    void *unknown[3];
    HRESULT (*status)(Result *, HRESULT *);
    HRESULT (*output)(Result *, ID3DBlob **);
    HRESULT (*errors)(Result *, ID3DBlob **);
};

typedef struct CompilerMethods *Compiler;
struct CompilerMethods {
    void *unknown[3];
    HRESULT (*compile)(Compiler *, const Buffer *, LPCWSTR *, UINT32, void *, const GUID *, Result **);
    HRESULT (*disassemble)(Compiler *, const Buffer *, const GUID *, Result **);
};

static void require(BOOL holds, const char *what, const char *subject) {
    if (!holds) {
        fprintf(stderr, "cannot %s %s\n", what, subject);
        exit(2);
    }
}

static void *function_in(const char *library, const char *name) {
    void *function = GetProcAddress(LoadLibraryA(library), name);
    require(function != NULL, "load", library);
    return function;
}

static Buffer read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file != NULL, "open", path);
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    rewind(file);
    char *bytes = malloc(size);
    require(fread(bytes, 1, size, file) == size, "read", path);
    fclose(file);
    return (Buffer){bytes, size, CP_UTF8};
}

static void write_blob(ID3DBlob *blob, FILE *file) {
    if (blob != NULL) {
        fwrite(ID3D10Blob_GetBufferPointer(blob), 1, ID3D10Blob_GetBufferSize(blob), file);
    }
}

static double cpu_seconds(void) {
    // A FILETIME is a count of 100 ns.
    ULONGLONG created, ended, kernel, user;
    GetProcessTimes(GetCurrentProcess(), (FILETIME *)&created, (FILETIME *)&ended, (FILETIME *)&kernel, (FILETIME *)&user);
    return 1e-7 * (kernel + user);
}

static BOOL fxc(const char *path, Buffer source, const char *entry) {
    pD3DCompile compile = function_in("d3dcompiler_47.dll", "D3DCompile");
    ID3DBlob *code = NULL, *errors = NULL;
    HRESULT status = compile(source.bytes, source.size, path, NULL, NULL, entry, "cs_5_1",
                             D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, &errors);
    if (FAILED(status)) {
        write_blob(errors, stderr);
    }
    return SUCCEEDED(status);
}

static BOOL dxc(const char *path, Buffer source, const char *entry) {
    HRESULT (*create)(const GUID *, const GUID *, Compiler **) = function_in("dxcompiler.dll", "DxcCreateInstance");
    Compiler *compiler;
    require(SUCCEEDED(create(&DXC_COMPILER, &DXC_COMPILER_3, &compiler)), "start", "DXC");

    WCHAR wide_entry[MAX_PATH];
    mbstowcs(wide_entry, entry, MAX_PATH);
    LPCWSTR options[] = {L"-E", wide_entry, L"-T", L"cs_6_0", L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    Result *result;
    HRESULT status = (*compiler)->compile(compiler, &source, options, ARRAYSIZE(options), NULL, &DXC_RESULT, &result);
    require(SUCCEEDED(status), "compile", path);
    ID3DBlob *blob = NULL;
    (*result)->status(result, &status);
    if (FAILED(status)) {
        (*result)->errors(result, &blob);
        write_blob(blob, stderr);
        return FALSE;
    }

    (*result)->output(result, &blob);
    Buffer code = {ID3D10Blob_GetBufferPointer(blob), ID3D10Blob_GetBufferSize(blob), 0};
    require(SUCCEEDED((*compiler)->disassemble(compiler, &code, &DXC_RESULT, &result)), "disassemble", path);
    (*result)->output(result, &blob);
    char listing[MAX_PATH];
    snprintf(listing, sizeof listing, "%s.listing", path);
    FILE *file = fopen(listing, "wb");
    require(file != NULL, "write", listing);
    write_blob(blob, file);
    fclose(file);
    return TRUE;
}

int main(int count, char **arguments) {
    require(count > 2, "run", "without a compiler and a file");
    BOOL (*compile)(const char *, Buffer, const char *) = strcmp(arguments[1], "fxc") == 0 ? fxc : dxc;
    int failures = 0;
    for (int index = 2; index < count; index++) {
        const char *path = arguments[index];
        char stem[MAX_PATH];
        snprintf(stem, sizeof stem, "%.*s", (int)(strlen(path) - strlen(".hlsl")), path);
        const char *entry = strrchr(stem, '.') + 1;

        double began = cpu_seconds();
        if (!compile(path, read_file(path), entry)) {
            fprintf(stderr, "%s does not compile\n", path);
            failures++;
        }
        printf("%.2f %s\n", cpu_seconds() - began, path);
        fflush(stdout);
    }
    return failures > 0;
}
