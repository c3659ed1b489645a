package idempotency_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/idempotency"
)

func Example() {
	server, err := inmemory.Start()
	if err != nil {
		log.Fatal(err)
	}
	client, err := server.Client(redrally.Config{})
	if err != nil {
		log.Fatal(err)
	}
	purchases, err := idempotency.New[int](client, idempotency.Config{Name: "purchases"})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	coins := 100
	for _, item := range []string{"sword", "sword", "shield"} {
		request := idempotency.Request{Scope: "amy", Key: "order-1", Fingerprint: []byte(item)}
		left, err := purchases.Do(context.Background(), request, func(context.Context) (int, error) {
			coins -= 30
			return coins, nil
		})
		if errors.Is(err, idempotency.ErrMismatch) {
			fmt.Println(item, "needs a key of its own")
			continue
		}
		fmt.Println(item, left, err)
	}
	// Output:
	// sword 70 <nil>
	// sword 70 <nil>
	// shield needs a key of its own
}
