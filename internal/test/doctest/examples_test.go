package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An example's main hands over to run, so a test calls one of them, or has Go run the program.
var runsTheProgram = regexp.MustCompile(`[^.\w](run|main)\(|"go", "run"`)

func TestEveryExampleIsRunByATest(t *testing.T) {
	readPages(t) // for the cache's sake
	programs := goList(t, ".", "-f", "{{if eq .Name `main`}}{{.Dir}}{{range .TestGoFiles}}\t{{.}}{{end}}{{end}}", "./examples/...")
	require.NotEmpty(t, programs)
	for _, program := range programs {
		assert.True(t, slices.ContainsFunc(program[1:], func(test string) bool {
			source, err := os.ReadFile(filepath.Join(program[0], test))
			return assert.NoError(t, err) && runsTheProgram.Match(source)
		}), "no test runs %s", program[0])
	}
}
