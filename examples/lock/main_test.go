package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m, pgtest.Stop) }

const story = `amy pays bob 30 and has 70 left
a server stalls past its lease while amy pays bob 70
amy pays zed 70 and has 0 left
it wakes, and the database refuses its fence: true
`

func TestGoldIsNotSpentTwice(t *testing.T) {
	for name, url := range map[string]func(testing.TB) string{
		"sqlite":   func(testing.TB) string { return "" },
		"postgres": pgtest.URL,
	} {
		t.Run(name, func(t *testing.T) {
			if name == "postgres" && testing.Short() {
				t.Skip("PostgreSQL is slow to start")
			}
			var out strings.Builder
			require.NoError(t, run(t.Context(), &out, url(t)))
			assert.Equal(t, story, out.String())
		})
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	err := run(t.Context(), &strings.Builder{}, "postgres://127.0.0.1:1/Secret@127.0.0.1")
	require.ErrorContains(t, err, "-postgres has a special character")
	assert.NotContains(t, err.Error(), "Secret")
}
