package run

import (
	"cmp"
	"context"
	"log/slog"
)

// Logger returns the user's logger, or the default one if that is nil, with its handler
// guarded like any other callback. A record that the handler fails on is lost.
func Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(guardedHandler{cmp.Or(logger, slog.Default()).Handler()})
}

type guardedHandler struct{ inner slog.Handler }

func (h guardedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return orElse(false, func() bool { return h.inner.Enabled(ctx, level) })
}

func (h guardedHandler) Handle(ctx context.Context, record slog.Record) error {
	return Isolate(func() error { return h.inner.Handle(ctx, record) })
}

func (h guardedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return guardedHandler{orElse(h.inner, func() slog.Handler { return h.inner.WithAttrs(attrs) })}
}

func (h guardedHandler) WithGroup(name string) slog.Handler {
	return guardedHandler{orElse(h.inner, func() slog.Handler { return h.inner.WithGroup(name) })}
}

// orElse returns what fn returns, or value if it does not return.
func orElse[T any](value T, fn func() T) T {
	_ = Isolate(func() error {
		value = fn()
		return nil
	})
	return value
}
