package pattern

import "github.com/redrally/redrally/internal/kit/errs"

const maxReplicas = 64

// CheckReplicas checks a Config.WaitReplicas.
func CheckReplicas(replicas int) error {
	return errs.CheckRange("Config.WaitReplicas", replicas, 0, maxReplicas)
}
