package keyspace_test

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/record"
)

func exerciseRecords(t *trial) {
	type profile struct {
		Level int `redis:"level"`
	}
	ctx := t.Context()
	plain := try(record.New[profile](t.client, record.Config{Name: "r", TTL: time.Hour, WaitReplicas: t.replicas})).in(t)
	indexed := try(record.New[profile](t.client, record.Config{
		Name: "r", Indexes: []record.Index{{Name: "level", Fields: []string{"level"}, Unique: true}},
	})).in(t)
	t.ok(plain.Put(ctx, "amy", profile{1}, 1))
	t.ok(plain.Delete(ctx, "bob", 1))
	t.ok(indexed.Backfill(ctx))
	try(indexed.Add(ctx, "bob", record.Increment{ID: "match", Field: "level", By: 2})).in(t)
	try(plain.Update(ctx, "amy", func(*profile) error { return nil })).in(t)
	try(plain.Get(ctx, "amy")).in(t)
	t.ok(indexed.Repair(ctx))
	for _, descending := range []bool{false, true} {
		assert.Len(t, try(indexed.Find(ctx, record.Query{Index: "level", Descending: descending})).in(t).Records, 2)
	}
	assert.Empty(t, try(indexed.Check(ctx)).in(t).Problems)
	try(plain.Prune(ctx)).in(t)
	t.ok(plain.DropIndex(ctx, "level"))
	t.ok(plain.Remove(ctx, "amy"))
}
