package rueidis

import (
	"reflect"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/errs"
)

func TestAVersionThatHasMovedItsOptionsIsRefused(t *testing.T) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{miniredis.RunT(t).Addr()}, DisableCache: true, ForceSingleClient: true,
	})
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, inspect(client))

	// Expecting other names has the effect of rueidis's having changed its own.
	for change, expected := range map[string]settings{
		"the client's type":  {"loneClient": {"hasLftm": "ConnLifetime"}},
		"a field":            {"singleClient": {"hasLifetime": "ConnLifetime"}},
		"the options' place": {"singleClient": {"cmd": ""}},
	} {
		err := expected.check(reflect.ValueOf(&struct{ rueidis.Client }{client}), maxDepth)
		require.ErrorIs(t, err, errs.ErrInvalid, change)
		require.ErrorContains(t, err, "this rueidis version", change)
	}
}
