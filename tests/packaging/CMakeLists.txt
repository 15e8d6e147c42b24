# A user's project. `check` copies it out of the checkout, with app.c.
cmake_minimum_required(VERSION 3.21)
project(app C)

if(TROUPE_URL)
    include(FetchContent)
    FetchContent_Declare(troupe GIT_REPOSITORY ${TROUPE_URL} GIT_TAG ${TROUPE_COMMIT})
    FetchContent_MakeAvailable(troupe)
else()
    find_package(troupe 0.2 REQUIRED)
endif()

add_executable(app app.c)
target_link_libraries(app PRIVATE troupe::troupe)
