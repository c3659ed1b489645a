package main

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/redrally/redrally/game/feed"
)

//go:embed page
var embedded embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func newHandler(screens *feed.Feed, t *trouble) (http.Handler, error) {
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return nil, err
	}
	views, err := screens.Handler(feed.HandlerConfig{
		Channel: func(*http.Request) (string, error) { return pageChannel, nil },
		Replay:  true,
	})
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.Handle("GET /events", views)
	routes.HandleFunc("GET /health", t.serveHealth)
	routes.Handle("POST /repeat-match", t.button(t.repeatMatch))
	routes.Handle("POST /kill-worker", t.button(t.workers.kill))
	routes.Handle("POST /wipe-board", t.button(t.wipeBoard))
	return localOnly(http.NewCrossOriginProtection().Handler(routes)), nil
}

// localOnly refuses other host names. A site that points its own name at 127.0.0.1 would
// otherwise be of the same origin as the page.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store") // answers are live, and the page's files change with the program
		if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "The arena answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// serveHTTP answers until ctx ends. It does not wait for requests, since an event stream
// never finishes.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
