package doctest

import (
	"cmp"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/redrally/redrally"

// goList runs go list in a folder of the repository, and returns the fields of each line.
func goList(t *testing.T, folder string, args ...string) (lines [][]string) {
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = filepath.Join(root, folder), &complaints
	output, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	for line := range strings.Lines(string(output)) {
		lines = append(lines, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return lines
}

var private = regexp.MustCompile(`(^|/)(internal|vendor|examples)(/|$)`)

// pathsByName says which package a sample means by a name that it does not import: the
// module's own, or else the standard library's, or else a dependency's.
func pathsByName(t *testing.T) map[string]string {
	packages := goList(t, ".", "-deps", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.Standard}}", "./...", "std")
	distance := func(p []string) int {
		return slices.Index([]bool{strings.HasPrefix(p[0], module), p[2] == "true", true}, true)
	}
	slices.SortFunc(packages, func(a, b []string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(len(a[0]), len(b[0])))
	})
	paths := map[string]string{}
	for _, p := range packages {
		if paths[p[1]] == "" && !private.MatchString(p[0]) {
			paths[p[1]] = p[0]
		}
	}
	return paths
}

// compiled builds packages as the module in a folder has them, for a type check.
func compiled(t *testing.T, files *token.FileSet, folder string, paths []string) types.Importer {
	archives := map[string]string{}
	for _, p := range goList(t, folder, append([]string{"-export", "-f", "{{.ImportPath}}\t{{.Export}}"}, paths...)...) {
		archives[p[0]] = p[len(p)-1]
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
}
