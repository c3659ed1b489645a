package keyspace_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/keyspace"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// newAuditor goes at full speed unless cfg says otherwise.
func newAuditor(t *testing.T, c *redrally.Client, cfg keyspace.Config) *keyspace.Auditor {
	t.Helper()
	if cfg.Rate == 0 {
		cfg.Rate = 10_000_000
	}
	auditor, err := keyspace.New(c, cfg)
	require.NoError(t, err)
	return auditor
}

// codes lists findings as "severity code", and checks that each says what to do.
func codes(t *testing.T, findings []keyspace.Finding) []string {
	t.Helper()
	listed := []string{}
	for _, finding := range findings {
		require.NotEmpty(t, finding.Problem, finding.Code)
		require.NotEmpty(t, finding.Advice, finding.Code)
		listed = append(listed, string(finding.Severity)+" "+finding.Code)
	}
	return listed
}

// skipIfShort is for tests that start a Cluster or replicas.
func skipIfShort(t *testing.T) {
	redistest.Slow(t) // its servers take seconds to start
}
