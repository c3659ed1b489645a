package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRosterHasEachNicknameAndMatchOnce(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Equal(t, `player-3 cannot be Amy: the nickname is taken
after match-7, player-2 has 120 XP
after match-7, player-2 has 120 XP
red guild: Bob, 120 XP
red guild: Amy, 0 XP
`, out.String())
}
