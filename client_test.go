package redrally_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/leaderboard"
)

func TestBadSettingsAndClientsAreErrors(t *testing.T) {
	server, err := inmemory.Start()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	for field, cfg := range map[string]redrally.Config{
		"Config.Timeout": {Timeout: -1},
		"Config.Prefix":  {Prefix: strings.Repeat("x", 257)},
	} {
		_, err := server.Client(cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, field)
	}

	client, err := server.Client(redrally.Config{})
	require.NoError(t, err)
	var missing *redrally.Client
	for _, bad := range []*redrally.Client{missing, missing.WithPrefix("a"), {}, client.WithPrefix("").WithPrefix("a")} {
		_, err := leaderboard.New(bad, leaderboard.Config{Name: "b"})
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.NoError(t, bad.Close())
	}
}

func TestEachPackageLinksOnlyWhatItNeeds(t *testing.T) {
	const module = "github.com/redrally/redrally"
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	require.NoError(t, err)

	// Each heavy dependency, and the packages that may link it.
	const command = "/cmd/redrally"
	allowed := map[string][]string{
		"github.com/redis/go-redis": {"/driver/goredisdriver", "/driver/inmemory", command},
		"github.com/redis/rueidis":  {"/driver/rueidisdriver"},
		"github.com/alicebob":       {"/driver/inmemory"},
		"github.com/jackc":          {"/outbox/pgxstore", command},
		"go.opentelemetry.io":       {"/ops/telemetry"},
		"modernc.org":               {},
		"github.com/stretchr":       {},
		module + "/internal/test":   {},
		module + "/ratelimit":       {"/ratelimit/httplimit"},
		module + "/outbox":          {"/outbox/pgxstore", "/outbox/sqlstore", command},
		module + "/leaderboard":     {command},
		module + "/cacheaside":      {},
		module + "/lock":            {command},
		module + "/stream":          {command},
		module + "/idgen":           {},
		module + "/game":            {},
		module + "/ops/keyspace":    {command},
		module + "/ops/telemetry":   {},
		module + "/cmd":             {},
	}
	checked := 0
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		if strings.Contains(name, "/internal") || strings.HasPrefix(name, "/examples") {
			continue
		}
		checked++
		for _, dependency := range paths[1:] {
			for heavy, users := range allowed {
				if strings.HasPrefix(dependency, heavy) && !strings.HasPrefix(dependency, paths[0]+"/internal") {
					assert.Contains(t, users, name, "%s links %s", paths[0], dependency)
				}
			}
		}
	}
	assert.Greater(t, checked, 4)
}
