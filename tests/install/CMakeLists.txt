# A user's project. run.sh copies the samples beside it.
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(graphcc 0.1 REQUIRED)

graphcc_add_model(network "digits/digits.json" NAME digits OPTIONS --threads 2 --weights include)
add_executable(classify digits/main.c)
target_link_libraries(classify PRIVATE network)

add_executable(embed library/main.c)
target_link_libraries(embed graphcc::libgraphcc)
graphcc_add_model(embed custom_operator/model.json OPTIONS --ops custom_operator/snake.c
  --signature "float snake(float x, float alpha)")
