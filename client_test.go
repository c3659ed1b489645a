package redrally_test

import (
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
