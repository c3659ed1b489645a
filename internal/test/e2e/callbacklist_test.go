package e2e_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTableHasEveryCallback(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the API")
	}
	var inAPI, inTable []string
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			inAPI = append(inAPI, callbacksOf(pkg.Name(), pkg.Scope().Lookup(name))...)
		}
	}
	for _, c := range callbacks {
		inTable = append(inTable, c.name)
	}
	assert.ElementsMatch(t, inAPI, inTable)
}

func publicPackages(t *testing.T) (packages []*types.Package) {
	list := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Dir = "../../.."
		output, err := cmd.Output()
		require.NoError(t, err)
		return string(output)
	}
	var paths []string
	for path := range strings.FieldsSeq(list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")) {
		if !strings.Contains(path, "/internal") && !strings.Contains(path, "/examples") {
			paths = append(paths, path)
		}
	}
	archives := map[string]string{}
	for line := range strings.Lines(list(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		archives[path] = archive
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(archives[path])
	})
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// callbacksOf names the ways in which users can give their code to a part of the API: as a
// function's parameter, a struct's field, or a method of an interface that is not sealed.
func callbacksOf(owner string, object types.Object) (names []string) {
	if !object.Exported() {
		return nil
	}
	name := owner + "." + object.Name()
	switch object := object.(type) {
	case *types.Var:
		if object.IsField() && isCallback(object.Type()) {
			names = append(names, name)
		}
	case *types.Func:
		for param := range object.Signature().Params().Variables() {
			if isCallback(param.Type()) {
				names = append(names, name+"("+param.Name()+")")
			}
		}
	case *types.TypeName:
		if methods, ok := object.Type().Underlying().(*types.Interface); ok {
			return openMethods(name, methods)
		}
		for _, member := range membersOf(object.Type()) {
			names = append(names, callbacksOf(name, member)...)
		}
	}
	return names
}

func isCallback(t types.Type) bool {
	_, isFunc := t.Underlying().(*types.Signature)
	return isFunc || t.String() == "*log/slog.Logger"
}

func membersOf(t types.Type) (members []types.Object) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			members = append(members, field)
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		members = append(members, method.Obj())
	}
	return members
}

func openMethods(owner string, methods *types.Interface) (names []string) {
	for method := range methods.Methods() {
		if !method.Exported() {
			return nil
		}
		names = append(names, owner+"."+method.Name())
	}
	return names
}
