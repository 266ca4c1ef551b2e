picket_library(common gumbo libcrypto libcurl libevent libevent_pthreads libpcre2-8 libutf8proc
  libxml-2.0 libxxhash)
include(CheckLibraryExists)
check_library_exists(xxhash XXH3_64bits_withSeed_dispatch "" PICKET_XXH3_DISPATCH)
target_compile_definitions(common PRIVATE $<$<BOOL:${PICKET_XXH3_DISPATCH}>:PICKET_XXH3_DISPATCH>)
target_link_libraries(common PUBLIC Threads::Threads m)
