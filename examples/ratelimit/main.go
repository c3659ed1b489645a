// Ratelimit is an API with a free and a paid plan, on the in-memory driver.
//
// It makes a few requests to itself and prints the answers. With -listen it serves
// them instead:
//
//	go run ./examples/ratelimit -listen 127.0.0.1:8080
//	curl -i -H 'X-API-Key: free-key' 127.0.0.1:8080/scores
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
)

func main() {
	listen := flag.String("listen", "", "serve on this `address`, such as 127.0.0.1:8080, instead of making requests")
	if flag.Parse(); flag.NArg() > 0 {
		log.Print("arguments are ignored; an address belongs after -listen")
	}
	if err := run(context.Background(), os.Stdout, *listen); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, listen string) error {
	redis, err := inmemory.Start()
	if err != nil {
		return err
	}
	defer redis.Close()
	client, err := redis.Client(redrally.Config{})
	if err != nil {
		return err
	}
	api, err := newAPI(client)
	if err != nil {
		return err
	}
	if listen != "" {
		if _, _, err := net.SplitHostPort(listen); err != nil || strings.Contains(listen, "/") {
			return errors.New("-listen must be a host and a port, such as 127.0.0.1:8080")
		}
		server := http.Server{Addr: listen, Handler: api, ReadHeaderTimeout: 5 * time.Second}
		return server.ListenAndServe()
	}

	get := func(key, path string) {
		r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, path, http.NoBody), httptest.NewRecorder()
		r.Header.Set("X-API-Key", key)
		api.ServeHTTP(w, r)
		fmt.Fprintf(out, "%s %s: %d %s", key, path, w.Code, http.StatusText(w.Code))
		if w.Code == http.StatusOK {
			fmt.Fprintf(out, ", %s left", w.Header().Get("X-RateLimit-Remaining"))
		}
		fmt.Fprintln(out)
	}
	for range 4 {
		get("free-key", "/scores")
	}
	get("free-key", "/export")
	get("paid-key", "/export")
	get("made-up", "/scores")

	fmt.Fprintln(out, "two minutes later")
	redis.Advance(2 * time.Minute)
	get("free-key", "/scores")
	return nil
}
