package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTwoServersGetDifferentNodes(t *testing.T) {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.March, 4, 0, 0, 0, 0, time.UTC))) // past the IDs' epoch
		require.NoError(t, run(t.Context(), &out))
	})
	nodes := regexp.MustCompile(`on node \d+`).FindAllString(out.String(), -1)
	require.Len(t, nodes, 2)
	assert.NotEqual(t, nodes[0], nodes[1])
}
