package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
)

func TestTheREADMEShowsThisProgramAndItCountsOnce(t *testing.T) {
	source, err := os.ReadFile("main.go")
	require.NoError(t, err)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	shown := regexp.MustCompile(`(?s)func main\(\) \{.*?\n\}`).Find(readme)
	require.NotEmpty(t, shown)
	assert.Contains(t, string(source), string(shown))

	if testing.Short() {
		t.Skip("the rest builds a program")
	}
	program := filepath.Join(t.TempDir(), "main.go")
	moved := strings.ReplaceAll(string(source), "localhost:6379", redisproc.New(t).Addr)
	require.NoError(t, os.WriteFile(program, []byte(moved), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "1 25\n1 25\n", string(output))
}
