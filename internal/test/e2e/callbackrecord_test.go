package e2e_test

import (
	"context"

	"github.com/redrally/redrally/record"
)

func recordChange(tr *trial) trialCall {
	type profile struct {
		Level int `redis:"level"`
	}
	act := tr.only("Update")
	store := made(record.New[profile](tr.client(), record.Config{Name: "profiles"}))(tr)
	return func(ctx context.Context) error {
		return onlyError(store.Update(ctx, "amy", func(*profile) error { return act("Update") }))
	}
}
