// Package formats holds only tests. They keep the promise that whatever a release has
// stored, in Redis or in an outbox's tables, opens whole in every later release.
//
// Each folder of testdata is what one release stored, as text. A test loads a fixture
// into a real server, reads it back through the public API and goes on writing to it. It
// must get the answers that the release itself gave, which the fixture also holds.
//
// A fixture that has been released never changes, and nor do the questions that its
// scenario asks. If a test here fails, make the code read the old format. For a new format
// or family of keys, add a scenario, and record it under the next release's version:
//
//	go test ./internal/test/formats -run 'TestRecord/all/^NAME$' -record v2
package formats
