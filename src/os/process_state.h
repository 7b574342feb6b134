#pragma once

namespace allclear::os {

// Undoes what a parent may have left: ignored signals, and closed standard descriptors.
void prepare_process();

void release_free_memory();

// From now on the first Ctrl-C is only recorded. A second one ends this program.
void catch_interrupt();
bool was_interrupted();
// Ends this program by that signal, if it came, so that a shell's loop stops too.
void pass_on_interrupt();

}  // namespace allclear::os
