package keys

import "strings"

const barrierSuffix = ":replicated"

// The patterns that offer Config.WaitReplicas each have a family for Barrier.
func init() {
	for _, pattern := range []string{"cacheaside", "idempotency", "idgen", "leaderboard", "lock", "script", "session", "stream"} {
		declare(Family{
			Pattern: pattern, Layout: "{<tag>}" + barrierSuffix, Type: String, Role: Transient,
			Holds:    "nothing; it is written so that `WaitReplicas` has a write to wait for",
			Bound:    "deleted by the script that makes it",
			Recovery: "nothing is lost",
		})
	}
}

// Barrier returns the key that is written before a WAIT. It has the prefix, the
// pattern and the slot of the key beside it.
func Barrier(beside string) string {
	return beside[:strings.IndexByte(beside, '}')+1] + barrierSuffix
}
