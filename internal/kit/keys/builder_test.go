package keys_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
)

func TestKeysStayReadableAndEscapeWhatIsAmbiguous(t *testing.T) {
	scores := keys.Board.Live.Scores
	assert.Equal(t, "leaderboard:{season:7}:scores", keys.Space{}.Key(scores, "season:7"))
	assert.Equal(t, "a%3Ab:%2A:leaderboard:{%7B%25%20é%0A%7D}:scores", keys.Space{}.Sub("a:b").Sub("*").Key(scores, "{% é\n}"))
	assert.Equal(t, "leaderboard:{a:b}:season:c%3Ad:scores", keys.Space{}.Template(keys.SeasonBoard.Live.Scores, "a:b").Key("c:d"))
	assert.Nil(t, keys.Lookup("leaderboard:{a}:unknown"))
}

func TestNoTwoInputsShareAKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", ":", "{", "}", "%", "3A", "*", "leaderboard", "next", "season"}
	text := func() string {
		return pieces[random.IntN(len(pieces))] + strings.Repeat(pieces[random.IntN(len(pieces))], random.IntN(2))
	}
	inputs := map[string]string{}
	for all, round := keys.All(), 0; round < 50_000; round++ {
		f, space := all[random.IntN(len(all))], keys.Space{}
		var tenants, values []string
		for range random.IntN(3) {
			tenants = append(tenants, text())
			space = space.Sub(tenants[len(tenants)-1])
		}
		for range strings.Count(f.Layout, "<") {
			values = append(values, text())
		}
		// Channels and keys are separate namespaces.
		key := fmt.Sprint(f.Type == keys.Channel, space.Key(f, values...))
		input := fmt.Sprintf("%q %s:%s %q", tenants, f.Pattern, f.Layout, values)
		if earlier, seen := inputs[key]; seen {
			require.Equal(t, earlier, input, key)
		}
		inputs[key] = input
		require.Equal(t, 2, strings.Count(key, "{")+strings.Count(key, "}"), key)
		require.NotContains(t, key, "*")
	}
}
