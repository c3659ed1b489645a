package record_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	type Item struct {
		Owner string `redis:"owner"`
		Power int    `redis:"power"`
	}
	ctx, server := context.Background(), must(inmemory.Start())
	defer server.Close()
	items := must(record.New[Item](must(server.Client(redrally.Config{})), record.Config{
		Name:    "items",
		Indexes: []record.Index{{Name: "inventory", Fields: []string{"owner", "power"}}},
	}))

	for id, item := range map[string]Item{"sword": {"amy", 12}, "bow": {"amy", 9}, "axe": {"bob", 30}} {
		if err := items.Put(ctx, id, item, 1); err != nil {
			fmt.Println(err)
			return
		}
	}
	strongest := must(items.Find(ctx, record.Query{Index: "inventory", Equal: []any{"amy"}, Descending: true}))
	for _, item := range strongest.Records {
		fmt.Println(item.ID, item.Value.Power)
	}
	// Output:
	// sword 12
	// bow 9
}
