package httpidem_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/idempotency/httpidem"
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
	guard, err := httpidem.New(client, httpidem.Config{
		Name:  "shop",
		Scope: func(*http.Request) (string, error) { return "amy", nil }, // the player who is logged in
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	orders := 0
	handler := guard.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", orders)
	}))
	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/orders", nil)
		r.Header.Set("Idempotency-Key", `"4b1c7e0a"`)
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Body, w.Header().Values("Idempotent-Replayed"))
	}
	// Output:
	// 201 order 1 []
	// 201 order 1 [true]
}
