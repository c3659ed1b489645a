package keys_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md from the table of families")

const (
	page   = "../../../docs/keys.md"
	marker = "<!-- The rest is made by: go generate ./internal/kit/keys -->\n"
)

func TestKeysPageIsCurrent(t *testing.T) {
	have, err := os.ReadFile(page)
	require.NoError(t, err)
	head, _, found := strings.Cut(string(have), marker)
	require.True(t, found)

	var want strings.Builder
	want.WriteString(head + marker)
	pattern := ""
	for _, f := range keys.All() {
		if f.Pattern != pattern {
			pattern = f.Pattern
			fmt.Fprintf(&want, "\n## %s\n\n| Key | Type | Role | Holds | Expiry | Bound | If lost |\n", pattern)
			want.WriteString("|---|---|---|---|---|---|---|\n")
		}
		cells := []string{
			"`" + f.Pattern + ":" + f.Layout + "`", string(f.Type), string(f.Role),
			f.Holds, cmp.Or(f.Expiry, "none"), f.Bound, f.Recovery,
		}
		for _, cell := range cells {
			want.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		want.WriteString("|\n")
	}

	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want.String()), 0o600))
		return
	}
	assert.Equal(t, want.String(), string(have), "run: go generate ./internal/kit/keys")
}

func TestEveryFamilyIsDescribedAndToldApart(t *testing.T) {
	for _, f := range keys.All() {
		name := f.Pattern + ":" + f.Layout
		assert.Regexp(t, `^\{[^{}]*>\}[^{}]*$`, f.Layout, "%s must open with its hash tag", name)
		assert.NotContains(t, []string{string(f.Type), string(f.Role), f.Holds, f.Bound, f.Recovery}, "", name)
		if f.Type == keys.Channel {
			continue
		}
		values := make([]string, strings.Count(f.Layout, "<"))
		for _, text := range []string{"x", "a:b", "{*}"} {
			for i := range values {
				values[i] = text
			}
			assert.Same(t, f, keys.Lookup(keys.Space{}.Sub(text).Key(f, values...)), name)
		}
	}
}
